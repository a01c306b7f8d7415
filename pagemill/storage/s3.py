"""S3 through s3fs's client, one request at a time.

s3fs's file interface would cost a HEAD before each read, hold a whole listing in memory, and take
a `?` or `[` in a key for syntax. Its session, event loop and credentials are used as they are.
"""

import errno
import fnmatch
import io
import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import IO, Any, cast

import aiohttp
import s3fs
from botocore import exceptions as boto
from botocore.parsers import ResponseParserError
from fsspec.asyn import sync

from pagemill.storage import (
    CHANGED_WHILE_READ,
    CredentialsExpired,
    FileInfo,
    PositionedFile,
    Remote,
    RemoteError,
    Versioned,
    lies_in,
)
from pagemill.storage.retries import Retrier

PAGE_KEYS = 1000
PART_BYTES = 32 << 20
LARGEST_READ = 16 << 20
SMALLEST_READ = 256 << 10
# The socket's own time-outs miss a store that stops reading in the middle of an upload.
REQUEST_SECONDS, SLOWEST_BYTES_A_SECOND = 60, 50_000
_NETWORK_ERRORS = (
    OSError,
    aiohttp.ClientError,
    boto.ConnectionError,
    boto.HTTPClientError,
    boto.IncompleteReadError,
    ResponseParserError,
)
_SIGN_IN_ERRORS = (
    boto.CredentialRetrievalError,
    boto.RefreshWithMFAUnsupportedError,
    boto.SSOError,
    boto.TokenRetrievalError,
    getattr(boto, "LoginError", boto.SSOError),  # of `aws login`, in newer releases
)
_SIGN_IN_OPERATIONS = ("AssumeRole", "CreateToken", "GetRoleCredentials")
_TRANSIENT_CODES = ("RequestTimeout", "SlowDown", "ConditionalRequestConflict", "OperationAborted")
_STATUSES = {
    404: (errno.ENOENT, "no such key"),
    412: (errno.ESTALE, CHANGED_WHILE_READ),
    416: (errno.ERANGE, "it is shorter than it was"),
    501: (errno.ENOTSUP, "the store does not support this request"),
    507: (errno.ENOSPC, "the store is full"),
}


class S3(Remote):
    def __init__(self, profile: str | None, endpoint: str | None) -> None:
        super().__init__(Retrier())
        self._fs = s3fs.S3FileSystem(
            profile=profile,
            endpoint_url=endpoint,
            skip_instance_cache=True,
            config_kwargs={
                "retries": {"total_max_attempts": 1},
                "max_pool_connections": 32,
                # Many stores that speak S3 refuse the checksums that botocore adds by default.
                "request_checksum_calculation": "when_required",
                "response_checksum_validation": "when_required",
            },
        )
        self._fs.retries = 1  # the policy alone retries, and it also covers a body cut short
        self._wants_bare_etags = False

    def _translate(self, error: Exception) -> RemoteError:
        return translate(error)

    def call(self, method: str, location: str, **arguments: Any) -> dict[str, Any]:
        """One request about a bucket or a key, with the answer's body read."""
        bucket, key = _split(location)
        where = {"Bucket": bucket, "Key": key} if key else {"Bucket": bucket}

        timeout = REQUEST_SECONDS + len(arguments.get("Body", b"")) / SLOWEST_BYTES_A_SECOND

        def request() -> dict[str, Any]:
            answer: dict[str, Any] = self._fs.call_s3(method, timeout=timeout, **where, **arguments)
            if (body := answer.get("Body")) is not None:
                answer["Body"] = sync(self._fs.loop, _read_whole, body)
            return answer

        return self._retried(request)

    def call_if_unchanged(
        self, method: str, location: str, etag: str | None, **arguments: Any
    ) -> dict[str, Any]:
        """Fails with ESTALE unless the object has this ETag. None asks for no condition."""
        if etag is None:
            return self.call(method, location, **arguments)
        # Ceph and DigitalOcean Spaces refuse the quotes that HTTP requires.
        for bare in (self._wants_bare_etags, not self._wants_bare_etags):
            try:
                spelling = etag.strip('"') if bare else etag
                answer = self.call(method, location, IfMatch=spelling, **arguments)
            except RemoteError as error:
                if error.errno != errno.ESTALE or not self._has_etag(location, etag):
                    raise
            else:
                self._wants_bare_etags = bare
                return answer
        raise RemoteError(
            errno.EIO,
            "the store answers 412 to an If-Match with the object's own ETag, quoted or not; "
            "use a store that supports conditional requests",
        )

    def _has_etag(self, location: str, etag: str) -> bool:
        return bool(self.call("head_object", location)["ETag"].strip('"') == etag.strip('"'))

    def stat(self, name: str) -> FileInfo:
        bucket, key = _split(name)
        failure = RemoteError(errno.ENOENT, "no such key")
        if key and not key.endswith("/"):
            try:
                head = self.call("head_object", name)
                return FileInfo(name, name, head["ContentLength"], head["ETag"].strip('"'))
            except RemoteError as error:
                failure = error
            if failure.errno not in (errno.ENOENT, errno.EACCES, errno.EIO):
                return FileInfo(name, name, error=failure)
        folder = name.removesuffix("/")
        try:
            prefix = _split(folder + "/")[1]
            page = self.call("list_objects_v2", f"s3://{bucket}", Prefix=prefix, MaxKeys=1)
        except RemoteError as error:
            # The answer to a HEAD has no body, so the listing's says more, unless it is forbidden.
            forbidden = error.errno == errno.EACCES and folder == name and key
            return FileInfo(name, name, error=failure if forbidden else error)
        if failure.errno == errno.EIO:
            return FileInfo(name, name, error=failure)
        if page.get("Contents") or folder != name or not key:
            return FileInfo(folder, folder, folder=True)
        return FileInfo(name, name, error=failure)

    def walk(self, folder: FileInfo, avoid: Container[str]) -> Iterator[FileInfo]:
        try:
            yield from (e for e in self._list(folder.location + "/") if not lies_in(e.name, avoid))
        except RemoteError as error:
            yield FileInfo(folder.location, folder.name + "/", error=error)

    def glob(self, pattern: str) -> Iterator[FileInfo]:
        forms = {pattern, pattern.replace("/**/", "/")}
        forms |= {form.replace("[", "[[]") for form in forms}  # a folder such as "scans [2020]"
        tail = "*" if pattern.endswith("/") else ""
        matches = re.compile("|".join(fnmatch.translate(form + tail) for form in forms)).match
        prefix = re.split(r"[*?[]", pattern, maxsplit=1)[0]
        try:
            if prefix.count("/") < 3:
                raise RemoteError(errno.EINVAL, "a bucket's name cannot be a pattern")
            yield from (entry for entry in self._list(prefix) if matches(entry.name))
        except RemoteError as error:
            yield FileInfo(pattern, pattern, error=error)

    def _list(self, start: str, **arguments: str) -> Iterator[FileInfo]:
        bucket, prefix = _split(start)
        while True:
            page = self.call(
                "list_objects_v2", f"s3://{bucket}", Prefix=prefix, MaxKeys=PAGE_KEYS, **arguments
            )
            for item in page.get("Contents", ()):
                if not item["Key"].endswith("/"):  # the marker of a folder
                    url = f"s3://{bucket}/{item['Key']}"
                    yield FileInfo(url, url, item["Size"], item.get("ETag", "").strip('"'))
            if not page.get("IsTruncated"):
                return
            arguments["ContinuationToken"] = page["NextContinuationToken"]

    def open(self, location: str, *, seekable: bool = False) -> IO[bytes]:
        return io.BufferedReader(_Object(self, location, seekable))

    def stamp_of(self, file: IO[bytes]) -> str:
        read = cast("io.BufferedReader[_Object]", file).raw
        # An empty object has no range to read, and so no answer with its ETag.
        return read.etag.strip('"') if read.etag else self.stat(read.location).stamp

    def names(self, folder: str) -> list[str]:
        return [entry.name[len(folder) + 1 :] for entry in self._list(folder + "/", Delimiter="/")]

    def delete(self, locations: Sequence[str]) -> None:
        if len(locations) == 1:
            self.call("delete_object", locations[0])
            return
        for start in range(0, len(locations), PAGE_KEYS):
            group = locations[start : start + PAGE_KEYS]
            bucket = _split(group[0])[0]
            objects = {"Objects": [{"Key": _split(url)[1]} for url in group], "Quiet": True}
            try:
                answer = self.call("delete_objects", f"s3://{bucket}", Delete=objects)
                left = [f"s3://{bucket}/{error['Key']}" for error in answer.get("Errors", ())]
            except RemoteError as error:
                if error.errno not in (errno.ENOTSUP, errno.EIO):
                    raise
                left = list(group)  # not every store deletes in bulk
            for location in left:
                self.call("delete_object", location)

    def get(self, location: str) -> Versioned | None:
        if not (answer := self._unless_absent(lambda: self.call("get_object", location))):
            return None
        age = None
        with suppress(KeyError, TypeError, ValueError):
            now = parsedate_to_datetime(answer["ResponseMetadata"]["HTTPHeaders"]["date"])
            age = (now - answer["LastModified"]).total_seconds()
        return Versioned(answer["Body"], answer["ETag"], age)

    def put(self, location: str, file: IO[bytes]) -> None:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if size <= PART_BYTES:
            self.call("put_object", location, Body=file.read())
            return
        upload = {"UploadId": self.call("create_multipart_upload", location)["UploadId"]}
        try:
            parts: list[dict[str, object]] = []
            while data := file.read(max(PART_BYTES, size // 9999)):
                number = len(parts) + 1
                sent = self.call("upload_part", location, PartNumber=number, Body=data, **upload)
                parts.append({"PartNumber": number, "ETag": sent["ETag"]})
            self.call(
                "complete_multipart_upload", location, MultipartUpload={"Parts": parts}, **upload
            )
        except BaseException:
            with suppress(RemoteError):
                self.call("abort_multipart_upload", location, **upload)
            raise

    def swap(self, location: str, data: bytes, version: str | None) -> None:
        only_if_absent = {"IfNoneMatch": "*"} if version is None else {}
        try:
            self.call_if_unchanged("put_object", location, version, Body=data, **only_if_absent)
        except RemoteError as error:
            if error.errno == errno.ENOTSUP:
                self.call("put_object", location, Body=data)
            elif error.errno not in (errno.ESTALE, errno.ENOENT):
                raise


class _Object(PositionedFile):
    """One version of an object, read in ranges that grow for as long as reading is in order."""

    def __init__(self, s3: S3, location: str, scattered: bool) -> None:
        super().__init__(seekable=True)
        self._s3, self.location = s3, location
        self._step = SMALLEST_READ if scattered else LARGEST_READ
        self._start = 0
        self._block = b""
        self._knows_size = False
        self.etag: str | None = None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END and not self._knows_size:
            self._load()
        return super().seek(offset, whence)

    def _read(self, size: int) -> bytes | memoryview:
        if self._knows_size and self._position >= self._size:
            return b""
        if not 0 <= self._position - self._start < len(self._block):
            self._load()
        return memoryview(self._block)[self._position - self._start :][:size]

    def _load(self) -> None:
        if self._block:
            in_order = 0 <= self._position - self._start - len(self._block) <= SMALLEST_READ
            self._step = min(self._step * 4, LARGEST_READ) if in_order else SMALLEST_READ
        wanted = f"bytes={self._position}-{self._position + self._step - 1}"
        try:
            answer = self._s3.call_if_unchanged(
                "get_object", self.location, self.etag, Range=wanted
            )
        except RemoteError as error:
            if error.errno != errno.ERANGE:
                raise
            self._block, self._size, self._knows_size = b"", self._position, True
            return
        self._block, self.etag, self._knows_size = answer["Body"], answer["ETag"], True
        if extent := answer.get("ContentRange"):
            self._start, self._size = self._position, int(extent.rpartition("/")[2])
        else:
            self._start, self._size = 0, len(self._block)


async def _read_whole(body: Any) -> bytes:
    try:
        return bytes(await body.read())
    finally:
        body.close()


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return bucket, key


def translate(raised: Exception) -> RemoteError:
    # s3fs wraps botocore's error in a built-in one that says less.
    error = raised.__cause__ if isinstance(raised.__cause__, boto.ClientError) else raised
    if isinstance(error, boto.ClientError):
        return _from_answer(error)
    # For credentials that are stale even after a refresh, botocore has no class.
    if isinstance(error, _SIGN_IN_ERRORS) or "credentials are still expired" in str(error):
        return _expired(str(error).rstrip("."))
    if isinstance(error, boto.NoCredentialsError | boto.PartialCredentialsError):
        advice = "name a profile, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        return RemoteError(errno.EPERM, f"no S3 credentials were found; {advice}")
    if isinstance(error, boto.ProfileNotFound):
        return RemoteError(errno.EPERM, f"{error}; check ~/.aws/config")
    if isinstance(error, boto.ParamValidationError):
        return RemoteError(errno.EINVAL, "it is not a valid S3 URL, such as s3://bucket/key")
    if isinstance(error, _NETWORK_ERRORS) and not isinstance(error, boto.SSLError):
        detail, advice = str(error) or "timed out", "check the endpoint and the network"
        return RemoteError(errno.EAGAIN, f"S3 does not answer ({detail}); {advice}")
    return RemoteError(errno.EIO, str(error))


def _from_answer(error: boto.ClientError) -> RemoteError:
    code = error.response.get("Error", {}).get("Code", "")
    status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    transient = status >= 500 or status in (408, 429) or code in _TRANSIENT_CODES
    if transient and status not in _STATUSES:
        return RemoteError(errno.EAGAIN, f"S3 kept answering {status} {code}; try again later")
    is_sign_in = error.operation_name.startswith(_SIGN_IN_OPERATIONS)
    if is_sign_in or code in ("ExpiredToken", "TokenRefreshRequired"):
        return _expired(code)
    return RemoteError(*_refusal(status, code))


def _refusal(status: int, code: str) -> tuple[int, str]:
    if code == "NoSuchBucket":
        return errno.ENXIO, "no such bucket; create it, or check its name and the endpoint"
    if code in ("InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken"):
        return errno.EPERM, f"S3 refused the credentials ({code}); renew them, or check the profile"
    if code == "InvalidObjectState":
        return errno.EACCES, "it is in an archival storage class; restore it first"
    if status in (401, 403):
        return errno.EACCES, "S3 denied access; check the credentials and the bucket's policy"
    return _STATUSES.get(status, (errno.EIO, f"S3 answered {status} {code}"))


def _expired(detail: str) -> CredentialsExpired:
    return CredentialsExpired(
        errno.EPERM,
        f"the AWS credentials have expired or cannot be renewed ({detail}); "
        "sign in again, for example with `aws sso login`",
    )
