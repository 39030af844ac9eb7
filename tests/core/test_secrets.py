import pytest

from reasoning_memory.core.secrets import MARK, scrub

BODY = "Zx9Qw8Er7Ty6Ui5Op4As3Df2Gh1Jk0LmNbVcXz12"  # made up; prefixes are joined on at run time
PEM = "-----{} RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("key {} here", "AKIA" + BODY[:16].upper()),
        *(("({})", prefix + BODY) for prefix in ("ghp_", "github_pat_", "glpat-", "xoxb-", "npm_")),
        *(
            ("密钥{}泄露", prefix + BODY)
            for prefix in ("sk-ant-", "sk-", "sk_live_", "AIza", "hf_")
        ),
        ("cookie {};", f"eyJ{BODY}.eyJ{BODY}.{BODY}"),
        ("before\n{}\nafter", f"{PEM.format('BEGIN')}\n{BODY}\nab==\n{PEM.format('END')}"),
        ("cut off: {} and so on", f"{PEM.format('BEGIN')}\\n{BODY}\\n{BODY}"),
        ("postgres://app:{}@db.internal/shop", "p@ss:w0rd"),
        ("redis://:{}@cache:6379", "swordfish"),
        ("amqp://app:{}@broker", "ab/cd+ef"),
        ("https://{}@example.com/repo.git", BODY),
        ("Authorization: Bearer {}", BODY),
        ("aws_secret_access_key = {}", BODY[:20] + "/" + BODY[21:]),
        ("DB_PASSWORD={} make run", "swordfish"),
        ('{{"apiKey": "{}"}}', BODY),
        ("password: '{}'", "correct horse battery"),
        ("the password is {}", "hunter22"),
        ("AccountKey={};EndpointSuffix=x", BODY + "=="),
        ("https://example.com/?token={}&page=2", BODY),
        ("curl -u admin:{} localhost", "swordfish"),
    ],
)
def test_a_secret_is_replaced_and_its_surroundings_stay(template, secret):
    clean, kinds = scrub(template.format(secret))
    assert clean == template.format(MARK)
    assert kinds
    assert scrub(clean) == (clean, [])


@pytest.mark.parametrize(
    "text",
    [
        "fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "order 123e4567-e89b-12d3-a456-426614174000",
        "password = form.cleaned_data['password']",
        "token = get_token(user)",
        "self.api_key = settings.API_KEY",
        "def login(user: str, password: str) -> Token:",
        "password: Optional[str] = None",
        "if token == expected_token:",
        "export API_KEY=$API_KEY; PASSWORD=${DB_PASSWORD}",
        "postgres://app:${PASSWORD}@db/shop and git@github.com:acme/shop.git",
        "http://localhost:8080/users/@me",
        "max_token=4096, unexpected token: identifier",
        'token_type = "bearer"; secret = "SECRET_NAME"',
        "the password is required, and the bearer authentication-scheme is not",
        "task-management-dashboard-component and sk-learn-compatible-estimators",
        "PWD=/home/app/project2",
    ],
)
def test_hashes_and_ordinary_code_survive(text):
    assert scrub(text) == (text, [])
