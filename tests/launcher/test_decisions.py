"""The launcher's pure decisions: flags, environment, and what a log means."""

import pytest

from pagemill.engines.vlm.profiles import find_profile
from pagemill.errors import UsageError
from pagemill.serving.launcher import diagnosis, flags
from pagemill.settings import Settings

CAP = "--max-num-queued-reqs"


def wanted(model="olmocr", **settings):
    return flags.wanted(find_profile(model), Settings(**settings))


def line(model="olmocr", gpu_limit=None, **settings):
    given = wanted(model, **settings)
    return " ".join(flags.arguments(given, name=model, port=1, known={CAP}, gpu_limit=gpu_limit))


def test_the_user_overrides_the_profile_and_the_profile_our_defaults():
    assert line().count("--limit-mm-per-prompt") == 1
    assert '"video": 0' in line()
    assert "--max-model-len 16384" in line()
    mine = line(max_model_len=9000, vllm_args=["--mm_processor_cache_gb=2", "--seed", "-1"])
    assert "16384" not in mine
    assert "--mm-processor-cache-gb" not in mine
    assert "--max-model-len 9000 " in mine
    assert "--mm_processor_cache_gb=2 " in mine
    assert mine.endswith("--seed -1")
    assert "--no-enable" in line("lightonocr")
    assert "--no-enable" not in line("lightonocr", vllm_args=["--enable-prefix-caching"])


@pytest.mark.parametrize(
    ("settings", "cap"),
    [
        ({}, 512),
        ({"data_parallel_size": 4}, 2048),
        ({"vllm_args": ["--max-num-seqs=100", "-dp", "2"]}, 400),
        ({"gpu_limit": 900}, 900),
        ({"vllm_args": [CAP, "7"]}, 7),
    ],
)
def test_the_queue_cap_leaves_room_for_every_batch(settings, cap):
    assert f"{CAP} {cap} " in line(**settings) + " "
    assert line(**settings).count(CAP) == 1


@pytest.mark.parametrize("given", [["--host", "::"], ["--served_model_name=x"], ["stray"]])
def test_arguments_that_would_cut_us_off_are_refused(given):
    with pytest.raises(UsageError):
        wanted(vllm_args=given)


def test_rays_limit_covers_the_pipeline_and_never_lowers_the_users():
    def limit(inherited, **settings):
        return int(flags.added_environment(wanted(**settings), inherited)[flags.RAY_LIMIT])

    assert limit({}) == 10
    assert limit({flags.RAY_LIMIT: "5"}, vllm_args=["-pp", "16"]) >= 16
    assert limit({flags.RAY_LIMIT: "99"}, pipeline_parallel_size=16) == 99


def test_only_a_server_on_one_machine_is_held_to_loopback():
    assert flags.added_environment(wanted(), {})["VLLM_HOST_IP"] == "127.0.0.1"
    assert "VLLM_HOST_IP" not in flags.added_environment(wanted(), {"VLLM_HOST_IP": "127.0.0.2"})
    for cluster in ([f"{flags.EXECUTOR}=ray"], ["--nnodes", "2"]):
        assert "VLLM_HOST_IP" not in flags.added_environment(wanted(vllm_args=cluster), {})


def test_a_faulty_ray_is_dropped_at_its_first_failure():
    faulty = [v for v in ("2.4.1", "2.41.0", "2.42.1", "2.43.0", None) if flags.is_faulty_ray(v)]
    assert faulty == ["2.41.0", "2.42.1"]
    command, _ = flags.after_ray_failure(["vllm"], {flags.RAY_LIMIT: "10"}, failures=1, faulty=True)
    assert command == ["vllm", flags.EXECUTOR, "mp"]


@pytest.mark.parametrize(
    ("log", "cure"),
    [
        ("torch.OutOfMemoryError: CUDA out of memory.", "--max-num-seqs"),
        ("ValueError: To serve at least one request with the model's max", "--max-model-len"),
        ("Free memory is less than desired GPU memory utilization (0.9)", "nvidia-smi"),
        ("RuntimeError: Failed to find C compiler. Please specify via CC", "build-essential"),
        ("cuda_utils.c:5:10: fatal error: Python.h: No such file or directory", "python3-dev"),
        ("RuntimeError: The NVIDIA driver on your system is too old (found 12020)", "Upgrade it"),
        ("CUDA error: the provided PTX was compiled with an unsupported toolchain.", "cuda-compat"),
        ("nvcc fatal   : Unknown option '-static-global-template-stub'", "CUDA_HOME"),
        ("ValueError: Failed to import Ray: No module named 'ray'.", "Install it"),
        ("OSError: You are trying to access a gated repo.", "HF_TOKEN"),
        ("vllm: error: unrecognized arguments: --x {0}", "know --x {0}"),
        ("than the derived max_model_len (max_position_embeddings=8192.0 or", "-len 8192."),
    ],
)
def test_a_known_cause_becomes_advice(log, cure):
    assert cure in diagnosis.advice(f"INFO Starting\n{log}\nvLLM was ended by signal 9.")


@pytest.mark.parametrize(
    ("known", "settings", "can_raise"),
    [
        ({"--enable-extensible-kv-cache"}, {}, False),
        ({"--enable-extensible-kv-cache"}, {"gpu_memory_utilization": 0.5}, True),
        (set(), {}, True),
    ],
)
def test_more_memory_is_advised_only_where_there_is_more(known, settings, can_raise):
    share = flags.memory_utilization(wanted(**settings), known)
    advice = diagnosis.advice("ValueError: No available memory for the cache blocks.", share)
    assert ("raise --gpu-memory-utilization" in advice) == can_raise


def test_the_users_variables_stand():
    own = {"VLLM_USE_FLASHINFER_SAMPLER": "1", flags.READY_TIMEOUT: "60"}
    assert not own.keys() & flags.added_environment(wanted(), own).keys()


def test_vllm_inherits_what_it_needs_and_no_other_secret():
    needed = """PATH HOME LD_LIBRARY_PATH CC CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES NCCL_DEBUG
        PYTORCH_CUDA_ALLOC_CONF TOKENIZERS_PARALLELISM https_proxy NO_PROXY REQUESTS_CA_BUNDLE
        HF_TOKEN HF_ENDPOINT RAY_ADDRESS RAY_AUTH_TOKEN VLLM_LOGGING_LEVEL CONDA_PREFIX"""
    others = """AWS_SECRET_ACCESS_KEY AWS_PROFILE GOOGLE_APPLICATION_CREDENTIALS OPENAI_API_KEY
        PAGEMILL_PASSWORD PREFECT_API_KEY DATABASE_URL NVIDIA_API_KEY SLURM_JWT DOCKER_AUTH_CONFIG
        SSH_AUTH_SOCK MY_KERNEL_A"""

    def beyond_the_needed(*arguments, more=""):
        given = dict.fromkeys(f"{needed} {others}".split(), "x") | {"PAGEMILL_VLLM_ENV": more}
        return flags.inherited_environment(given, arguments).keys() ^ set(needed.split())

    assert beyond_the_needed("serve", "model") == set()
    assert beyond_the_needed("--tokenizer=s3://b/t") == {"AWS_SECRET_ACCESS_KEY", "AWS_PROFILE"}
    assert beyond_the_needed(more="SLURM_JWT, MY_*") == {"SLURM_JWT", "MY_KERNEL_A"}


def test_a_log_cannot_drive_the_terminal():
    log = "ValueError: \x1b]0;title\x07"
    assert diagnosis.tail(log) == [diagnosis.first_error(log)] == ["ValueError: \\x1b]0;title\\x07"]


def test_a_healthy_log_gives_no_advice_and_shows_no_overload():
    log = (
        "(APIServer pid=1) WARNING 01-02 03:04:05 This can cause `MemoryError: no room`.\n"
        "(APIServer pid=1) INFO 01-02 03:04:15 Running: 200 reqs, Waiting: 90 reqs,"
    )
    assert diagnosis.first_error(log) is None
    assert (diagnosis.advice(log), diagnosis.was_overloaded(log)) == (None, False)


def test_only_the_last_queue_before_a_crash_counts():
    long, short = "Running: 40 reqs, Waiting: 600 reqs,\n", "Running: 40 reqs, Waiting: 3 reqs,\n"
    assert diagnosis.was_overloaded(short + long)
    assert not diagnosis.was_overloaded(long + short)
    assert diagnosis.was_overloaded("Stats(num_running_reqs=9, num_waiting_reqs=300, step=0)")
