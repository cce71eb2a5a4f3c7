"""Calls to an S3 bucket, with retries, and errors that name the setting to correct."""

import base64
import hashlib
import io
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import boto3
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, PartialCredentialsError
from s3transfer.exceptions import RetriesExceededError

from cagecount.errors import ServiceError
from cagecount.services.addresses import Server

PART_BYTES = 16 << 20
THREADS = 4
KEYS = "`AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`"


class ConditionFailedError(Exception):
    """The object is not as `IfMatch` or `IfNoneMatch` asked."""


def md5(content: bytes) -> str:
    """With this in `ContentMD5`, the server refuses what changed on the way."""
    return base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()


class Bucket:
    def __init__(self, address: str, endpoint: str) -> None:
        self.name, _, self.path = address[len("s3://") :].partition("/")
        # The default checksums break some compatible stores.
        checksums = dict.fromkeys(["request_checksum_calculation", "response_checksum_validation"], "when_required")
        config = Config(connect_timeout=10, retries={"mode": "standard", "max_attempts": 4}, **checksums)
        session = botocore.session.get_session()
        # Dates stay text: parsing them takes most of a listing's time.
        session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
        with Server("S3", endpoint or "AWS", "`s3_url`").reaching():
            self.client = boto3.Session(botocore_session=session).client(
                "s3", endpoint_url=endpoint or None, config=config
            )
        self.server = Server("S3", self.client.meta.endpoint_url, "`s3_url`")

    @contextmanager
    def _errors(self, key: str = "") -> Iterator[None]:
        try:
            yield
        except (NoCredentialsError, PartialCredentialsError):
            raise ServiceError(f"S3 needs keys. Set {KEYS}.") from None
        except ClientError as error:
            code, status = error.response["Error"]["Code"], error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code == "NoSuchBucket":
                raise ServiceError(
                    f"S3 has no bucket '{self.name}'. Create it, or correct the name in `store` or the path."
                ) from None
            if status in (401, 403):
                raise ServiceError(f"S3 refuses access to '{self.name}' ({code}). Check {KEYS}.") from None
            if status in (409, 412):
                raise ConditionFailedError from None
            if status == 404:
                raise FileNotFoundError(f"s3://{self.name}/{key} is missing.") from None
            raise self.server.error(f"{error.operation_name}: {code}") from None
        except (BotoCoreError, RetriesExceededError) as error:
            raise self.server.error(type(error).__name__) from None

    def call(self, operation: str, key: str, **options: Any) -> dict[str, Any]:
        """The answer, with any body read."""
        with self._errors(key):
            answer = getattr(self.client, operation)(Bucket=self.name, Key=key, **options)
            return answer | {"Body": answer["Body"].read()} if "Body" in answer else answer

    def objects(self, prefix: str, part: str = "Contents", **options: Any) -> Iterator[dict[str, Any]]:
        with self._errors():
            for page in self.client.get_paginator("list_objects_v2").paginate(
                Bucket=self.name, Prefix=prefix, **options
            ):
                yield from page.get(part, ())

    def greet(self) -> None:
        def list_one() -> None:
            with self._errors():
                self.client.list_objects_v2(Bucket=self.name, Prefix=self.path, MaxKeys=1)

        self.server.greet(list_one)

    def download(self, key: str, file: BinaryIO) -> None:
        with self._errors(key):
            self.client.download_fileobj(self.name, key, file)

    def upload(self, key: str, path: Path) -> None:
        """In parts, each retried and checked by itself."""
        with self._errors(key):  # what a killed upload left would be stored, unseen, for ever
            left = self.client.list_multipart_uploads(Bucket=self.name, Prefix=key).get("Uploads", ())
        for each in left:
            self.call("abort_multipart_upload", each["Key"], UploadId=each["UploadId"])
        upload = {"UploadId": self.call("create_multipart_upload", key)["UploadId"]}

        def send(number: int) -> dict[str, Any]:
            content = os.pread(file.fileno(), PART_BYTES, (number - 1) * PART_BYTES)
            sent = self.call("upload_part", key, PartNumber=number, Body=content, ContentMD5=md5(content), **upload)
            return {"PartNumber": number, "ETag": sent["ETag"]}

        try:
            with path.open("rb") as file, ThreadPoolExecutor(THREADS) as threads:
                parts = list(threads.map(send, range(1, max(-(-path.stat().st_size // PART_BYTES), 1) + 1)))
            self.call("complete_multipart_upload", key, MultipartUpload={"Parts": parts}, **upload)
        except BaseException:
            with suppress(ServiceError, FileNotFoundError):
                self.call("abort_multipart_upload", key, **upload)
            raise


class RangedReader(io.RawIOBase):
    """An object as a file. Each read is one request."""

    def __init__(self, bucket: Bucket, key: str) -> None:
        self._bucket, self._key, self._position = bucket, key, 0
        self._size = bucket.call("head_object", key)["ContentLength"]

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        if (end := min(self._position + len(view), self._size)) <= self._position:
            return 0
        content = self._bucket.call("get_object", self._key, Range=f"bytes={self._position}-{end - 1}")["Body"]
        view[: len(content)] = content
        self._position += len(content)
        return len(content)
