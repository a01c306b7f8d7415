"""The released names, defaults and types, as literal data."""

# A setting's default, and another value that it takes.
SETTINGS = {
    "engine": ("auto", "cpu"),
    "route": ("all", "hybrid"),
    "model": (None, "some/model"),
    "profile": (None, "generic"),
    "target_longest_image_dim": (None, 1024),
    "guided_decoding": (False, True),
    "max_page_retries": (8, 2),
    "keep_margins": (False, True),
    "server": ([], ["http://127.0.0.1:8000/v1"]),
    "api_key_block": (None, "released-secret"),
    "max_concurrent_requests": (None, 16),  # 1600 for each copy of the model
    "max_server_ready_timeout": (600, 60.5),
    "request_timeout": (300, 30.5),
    "gpu_limit": (None, 64),
    "gpu_tag": ("gpu", "released"),
    "slots": ("leased", "per-task"),
    "vllm_command": (None, "vllm"),
    "gpu_memory_utilization": (None, 0.8),
    "max_model_len": (None, 8192),
    "tensor_parallel_size": (1, 2),
    "data_parallel_size": (None, 3),  # one on each idle GPU
    "pipeline_parallel_size": (1, 4),
    "port": (None, 30024),
    "vllm_args": ([], ["--seed", "1"]),
    "pdf_profile": (None, "reader"),
    "pdf_endpoint_url": (None, "http://127.0.0.1:9000"),
    "password_block": (None, "released-secret"),
    "apply_filter": (False, True),
    "workspace_profile": (None, "writer"),
    "workspace_endpoint_url": (None, "http://127.0.0.1:9001"),
    "max_page_error_rate": (None, 0.5),
    "work_pool": (None, "released"),
    "pages_per_group": (2000, 500),
    "workers": (20, 3),
    "processes": (None, 1),
    "max_pages": (None, 100),
    "max_tokens": (None, 100000),
    "max_file_mb": (4096, 10),
    "max_file_pages": (50000, 11),
    "max_image_megapixels": (300, 12),
    "max_page_seconds": (120, 240.5),
    "max_page_memory_mb": (4096, 8192),
    "max_archive_members": (1000000, 13),
    "max_archive_gb": (1024, 1.5),
    "max_answer_kb": (512, 14),
}
CHOICES = {
    "engine": ["auto", "vlm", "cpu"],
    "route": ["all", "hybrid"],
    "slots": ["leased", "per-task"],
}

_ALL = [f"--{name.replace('_', '-')}" for name in ("config", *SETTINGS)]
_SECRETS = ["--api-key", "--password"]
_WORKSPACE = ["--config", "--workspace-profile", "--workspace-endpoint-url"]
_OLMOCR = ["--stats", "--markdown", "--target-anchor-text-len", "-tp", "-dp", "-pp"]
_PRICES = ["--price-per-hour", "--price-input", "--price-output"]
COMMANDS = {
    "convert": [*_ALL, *_SECRETS, *_OLMOCR, "--pdfs", "--disk-logging"],
    "status": [*_WORKSPACE, "--max-page-error-rate", "--json"],
    "retry": [*_ALL, *_SECRETS, "--suspect", "--disk-logging"],
    "report": [*_WORKSPACE, "--pdf-profile", "--pdf-endpoint-url", "--password", "--output"],
    "estimate": [*_ALL, *_SECRETS, *_PRICES, "--pdfs", "--sample", "--sample-files", "--json"],
    "doctor": [*_ALL, *_SECRETS],
    "serve": [*_ALL, "--inbox", "--workspace", "--cron"],
    "worker": ["--config", "--work-pool", "--gpu-tag"],
    "ui": [],
    "env": [],
    "stop": [],
    "completion": [],
}

DOCUMENT_COLUMNS = {
    "source": "string",
    "status": "string",
    "reason": "string",
    "pages": "int64",
    "markdown": "string",
    "results": "string",
    "location": "string",
    "bytes": "int64",
    "sha256": "string",
    "title": "string",
    "characters": "int64",
    "blank_pages": "int64",
    "suspect_pages": "int64",
    "fallback_pages": "int64",
    "failed_pages": "int64",
    "input_tokens": "int64",
    "output_tokens": "int64",
}
PAGE_COLUMNS = {
    "source": "string",
    "page": "int64",
    "label": "string",
    "status": "string",
    "engine": "string",
    "reason": "string",
    "attempts": "int64",
    "input_tokens": "int64",
    "output_tokens": "int64",
    "seconds": "double",
    "model": "string",
    "start": "int64",
    "end": "int64",
    "rotation": "int64",
    "language": "string",
    "is_table": "bool",
    "is_diagram": "bool",
    "margins": "string",
    "text_layer": "string",
}
DOCUMENT_STATUSES = {"done", "partial", "failed", "empty", "filtered", "pending"}
PAGE_STATUSES = {"ok", "blank", "suspect", "fallback", "failed", "pending"}
