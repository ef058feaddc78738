"""The examples in the pages on object storage, databases and formats."""

import sqlalchemy as sa

from tests.projects import REPOSITORY, Folder
from tests.test_docs import follow

DOCS = REPOSITORY / "docs"


def test_object_storage(tmp_path, bucket):
    s3 = bucket.meta.client
    s3.create_bucket(Bucket="acme-drop")
    s3.put_object(Bucket="acme-drop", Key="sales/2025-01-01.csv", Body="id,amount\ns1,10\ns2,20")
    follow((DOCS / "guides/object-storage.md").read_text(), Folder(tmp_path, parts=[]))


def test_databases(tmp_path, mariadb_url, monkeypatch):
    with sa.create_engine(mariadb_url, poolclass=sa.NullPool).begin() as shop:
        rows = "SELECT seq AS id, seq * 10 AS amount, now() AS updated_at FROM seq_1_to_2"
        shop.exec_driver_sql(f"CREATE TABLE orders {rows}")
    monkeypatch.setenv("SHOP_URL", mariadb_url.replace("+pymysql", ""))
    follow((DOCS / "guides/databases.md").read_text(), Folder(tmp_path, parts=[]))


def test_formats(tmp_path):
    follow((DOCS / "reference/formats.md").read_text(), Folder(tmp_path, parts=[]))
