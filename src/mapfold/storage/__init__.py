"""Files on other machines. Knows nothing of records; a client library loads on first use."""

#: The schemes that can keep an output whole or absent. For each, its store's module and class,
#: and the extra that has its library. Any other scheme is only read, through fsspec.
SCHEMES = {
    **dict.fromkeys(("hdfs", "viewfs"), ("hdfs", "Hdfs", "hdfs")),
    **dict.fromkeys(("webhdfs", "swebhdfs"), ("webhdfs", "WebHdfs", "hdfs")),
    **dict.fromkeys(("s3", "s3a"), ("s3", "S3", "s3")),
    **dict.fromkeys(("gs", "gcs", "abfs", "abfss", "az"), ("fsspec", "Objects", "fsspec")),
    **dict.fromkeys(("sftp", "ssh"), ("sftp", "Sftp", "fsspec")),
}
