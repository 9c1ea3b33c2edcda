import uuid
from contextlib import contextmanager

import boto3
import pytest

from mapfold.storage.paths import remote_path


@pytest.fixture(
    params=[
        pytest.param("hdfs", marks=pytest.mark.cluster),
        pytest.param("webhdfs", marks=pytest.mark.cluster),
        "s3",
    ]
)
def folder(request, use_env):
    """An unused path on each kind of storage."""
    with unused_folder(request, use_env) as path:
        yield path


@contextmanager
def unused_folder(request, use_env):
    name = f"test-{uuid.uuid4().hex}"
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        use_env(s3)
        boto3.Session().client("s3", endpoint_url=s3.url).create_bucket(Bucket=name)
        url = f"s3://{name}/tmp"
    else:
        hadoop = request.getfixturevalue("hadoop")
        url = f"{hadoop.url if request.param == 'hdfs' else hadoop.webhdfs_url}/tmp/{name}"
    path = remote_path(url, {})
    yield path
    path.delete()
