"""Real error outputs, from the programs on this machine: Python, Node, gcc, javac, rustc and more.

Each recipe runs three times: once; again with another folder, file name, line and number; and with
another subject, which makes it a different error of the same type.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

RUNNERS = {
    "py": f"{sys.executable} $file",
    "js": "node $file",
    "sh": "bash $file",
    "pl": "perl $file",
    "c": "gcc $file -o $folder/out",
    "cpp": "g++ $file -o $folder/out",
    "java": "java $file",
    "rs": "rustc $file -o $folder/out",
    "mk": "make -f $file",
    "sql": "sqlite3 -bail :memory: < $file",
}
JAVA = "class Main {{ public static void main(String[] a) throws Exception {{ {} }} }}".format
GIT = "git init -q . && git -c user.name=a -c user.email=a@a commit -q --allow-empty -m $n && "

# The kind of file, its source, the subject, and another subject.
RECIPES = [
    ("py", "import $x", "tomlite", "quickcsv"),
    ("py", "from os import $x", "walkdir", "getusername"),
    ("py", "{'a': $n}['$x']", "customer_id", "currency"),
    ("py", "None.$x", "items", "strip"),
    ("py", "print($x)", "totl", "config"),
    ("py", "open('$folder/$x')", "settings.yml", "orders.csv"),
    ("py", "int('$x')", "twelve", "N/A"),
    ("py", "$n + $x", "'a'", "[]"),
    ("py", "import json; json.dumps($x)", "{$n}", "b'$n'"),
    ("py", "def send(to): pass\nsend($n, $x=1)", "retries", "timeout"),
    ("py", "def $x(a, b): pass\n$x($n)", "charge", "refund"),
    ("py", "$x[$n]", "[]", "''"),
    ("py", "bytes([0xff, $n]).decode('$x')", "utf-8", "ascii"),
    (
        "py",
        "import sqlite3; sqlite3.connect(':memory:').execute('select * from $x')",
        "users",
        "jobs",
    ),
    ("py", "import datetime; datetime.datetime.strptime('$n', '$x')", "%d/%m/%Y", "%H h"),
    ("py", "import pickle; pickle.dumps($x)", "__import__('threading').Lock()", "(i for i in [])"),
    ("py", "class $x: pass\nraise RuntimeError(f'{$x()} is closed')", "Pool", "Cursor"),
    ("py", "import re; re.compile('a' * $n + '$x')", "(", "["),
    ("py", "import zoneinfo; zoneinfo.ZoneInfo('$x')", "Atlantis", "Mordor"),
    ("py", "import subprocess; subprocess.run(['$x', '$n'])", "pandocx", "ffmpegx"),
    ("js", "require('$x')", "expresso", "left-padder"),
    ("js", "const a = undefined; a.$x", "map", "length"),
    ("js", "$x($n)", "fetchAll", "describe"),
    ("js", "const api = {}; api.$x($n)", "connect", "close"),
    ("js", "require('fs').readFileSync('$folder/$x')", "package.json", "cert.pem"),
    ("js", "let $x = 1; let $x = $n", "port", "server"),
    ("js", "console.log($x); let $x = $n", "router", "store"),
    ("sh", "$x --port $n", "pnpmx", "terraformx"),
    ("sh", "set -u; echo $$$x", "DATABASE_URL", "AWS_REGION_NAME"),
    ("sh", "touch $x; $folder/$x", "deploy.sh", "migrate.sh"),
    ("sh", "ls --$x $folder", "sorted", "colours"),
    ("sh", "tar xf $folder/$x", "release.tgz", "assets.tar"),
    ("sh", GIT + "git checkout $x", "develop", "hotfix"),
    ("sh", GIT + "git branch $x && git branch $x", "staging", "release"),
    ("sh", GIT + "git $x", "comit", "psuh"),
    ("sh", "echo {} > package.json; npm run --no-update-notifier $x", "lint", "storybook"),
    (
        "sh",
        f"echo 'def test_a($x): pass' > test_a.py; {sys.executable} -m pytest -q",
        "db",
        "client",
    ),
    ("pl", "use $x;", "JSON::Fast", "DBD::Maria"),
    ("c", "int main() { return $x + $n; }", "counter", "errno_value"),
    ("c", "#include <$x>", "libpq-fx.h", "zstdx.h"),
    ("c", "int $x(int); int main() { return $x($n); }", "compress_all", "open_pool"),
    ("c", "struct s { int a; } v; int main() { return v.$x; }", "size", "next"),
    ("cpp", "int main() { std::$x<int> v($n); }", "vector", "optional"),
    ("java", JAVA("$x.run($n);"), "Scheduler", "Mailer"),
    ("java", JAVA('Class.forName("$x");'), "org.postgresql.Driver", "com.acme.Codec"),
    ("java", JAVA("Object o = $n; System.out.println(($x) o);"), "String", "Double"),
    ("rs", "fn main() { let a = $x + $n; }", "limit", "offset"),
    ("rs", 'fn main() { let $x = String::from("$n"); drop($x); drop($x); }', "name", "body"),
    ("mk", "all: $x", "schema.o", "docs"),
    ("sql", "create table t (a); select $x, $n from t;", "email", "created_at"),
]


def produce():
    return [
        (
            _run(kind, source, subject, "shop/api", "main", 3),
            _run(kind, source, subject, "ci/build-7/work", "job", 41),
            _run(kind, source, other, "shop/api", "main", 3),
        )
        for kind, source, subject, other in RECIPES
    ]


def _run(kind, source, subject, place, name, number):
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, place)).mkdir(parents=True)
        file = folder / f"{name}.{kind}"
        values = {"folder": folder, "file": file, "n": number}
        values["x"] = Template(subject).substitute(values)
        file.write_text(
            "\n" * number + Template(source).substitute(values) + "\n", encoding="utf-8"
        )
        command = Template(RUNNERS[kind]).substitute(values)
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode, command
    return f"Exit code {done.returncode}\n{done.stdout}{done.stderr}"
