"""A SQLite database under load, in a StatefulSet. hostfit's own image has Python, and so SQLite."""

from tests.e2e.claims_kit import claim, user
from tests.lab.shell import wait_for

# Each transaction moves money, and adds a row with its checksum. While /tmp/fill exists, the rows are large.
WRITER = """
import os, sqlite3, time, zlib
db = sqlite3.connect("/data/db", timeout=60)
db.executescript('''
    pragma journal_mode = wal;
    create table if not exists accounts(id integer primary key, balance);
    insert or ignore into accounts values (0, 0), (1, 0);
    create table if not exists entries(id integer primary key, checksum, body);
''')
while True:
    body = os.urandom(2**21 if os.path.exists("/tmp/fill") else 1000)
    try:
        with db:
            db.execute("update accounts set balance = balance - 1 where id = 0")
            db.execute("insert into entries values (null, ?, ?)", (zlib.crc32(body), body))
            db.execute("update accounts set balance = balance + 1 where id = 1")
    except sqlite3.OperationalError as error:
        print(error, flush=True)
        time.sleep(0.2)
    time.sleep(0.005)
"""
CHECK = """
import sqlite3, zlib
db = sqlite3.connect("/data/db", timeout=60)
db.execute("begin")
assert db.execute("pragma integrity_check").fetchall() == [("ok",)]
intact = sum(zlib.crc32(body) == checksum for checksum, body in db.execute("select checksum, body from entries"))
assert db.execute("select balance from accounts order by id").fetchall() == [(-intact,), (intact,)]
print(intact)
"""


def python_pod(kit, name, claim_name, program):
    item = user(name, claim_name)
    main, image = item["spec"]["containers"][0], kit.pods_of("operator")[0]["spec"]["containers"][0]["image"]
    main |= {"image": image, "command": ["python3", "-c", program]}
    main["volumeMounts"][0]["mountPath"] = "/data"
    item["spec"]["securityContext"] = {"runAsUser": 1000, "fsGroup": 1000}
    return item


def stateful_set(name, template, size, storage_class):
    """The pod's claim `data` comes from the StatefulSet."""
    labels, spec = {"app": name}, template["spec"] | {"restartPolicy": "Always", "volumes": []}
    return {
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": spec},
            "volumeClaimTemplates": [claim("data", size, storage_class)],
        },
    }


def checked_rows(kit, pod, more_than=0):
    """Runs SQLite's own integrity check and ours, until the database has more rows than that. Returns their number."""

    def reached():
        result = kit.lab.kubectl("exec", pod, "--", "python3", "-c", CHECK, check=False)
        if any(word in result.stderr for word in ("AssertionError", "DatabaseError")):
            raise RuntimeError(f"the database is damaged: {result.stderr}")
        assert int(result.stdout or 0) > more_than, result.stderr
        return int(result.stdout)

    return wait_for(f"more than {more_than} rows in {pod}", reached, 90)
