"""What the errors of S3 and of botocore mean, and what the user can do about each."""

import errno

import aiohttp
from botocore import exceptions as boto
from botocore.parsers import ResponseParserError

from pagemill.storage.base import CHANGED_WHILE_READ, CredentialsExpired, RemoteError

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
