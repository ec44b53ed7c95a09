import json

import pytest

from collector.common.redaction.credentials import find_credentials, is_credential, list_credentials

KEY = "9c1f04be77a2d6e35b80c4f1a9d27e63"
WRITINGS = [str, lambda text: json.dumps({"out": f"first\n{text}\nlast"}), lambda text: repr([json.dumps(text)])]


def found(text, key=""):
    return [text[start:end] for start, end in find_credentials(text, key)]


@pytest.mark.parametrize(
    "form",
    [
        "GET / HTTP/1.1\r\nAuthorization: Token @@\r\nAccept: */*",
        "Proxy-Authorization: @@",
        "Authorization: SSWS @@",
        'Authorization: Token token="@@"',
        'Authorization: Digest username="ann", realm="shop", response="@@"',
        "curl -H 'X-Shop-Key: @@' -H 'Accept: text/html' https://shop.example",
        'curl -H "PRIVATE-TOKEN: @@" https://shop.example',
        "Cookie: theme=dark; sid=@@; lang=en",
        "Set-Cookie: id=@@; Path=/; Max-Age=3600; HttpOnly",
        "curl -b 'session=@@' https://shop.example",
        '{"headers": {"Authorization": "Bearer @@", "Accept": "text/html"}}',
        "{'Cookie': 'a=1; visitor=@@'}",
        "[(b'x-api-key', b'@@'), (b'accept', b'*/*')]",
        '[{"name": "X-Auth-Token", "value": "@@"}]',
        "- name: DB_PASSWORD\n  value: @@",
        "https://shop.example/a?page=2&token=@@&debug",
        "https://shop.example/cb#access_token=@@&state=1",
        "https://shop.example/f?sv=2024-01-01&sig=@@",
        "https://shop.example/f?X-Goog-Signature=@@.",
        "[map](https://shop.example/map?key=@@)",
        "https://shop.example/?next=%2Fa%3Ftoken%3D@@%26b%3D1",
        "https://@@@git.example/a.git",
        "redis://:@@@cache:6379/0",
        "https://hooks.slack.com/services/T0001/B0001/@@",
        "https://api.telegram.org/bot12345:@@/getMe",
        "app:@@@tcp(db:3306)/shop",
        "Endpoint=sb://a.example/;SharedAccessKeyName=root;SharedAccessKey=@@;EntityPath=q",
        "deploy --token=@@ --force",
        "deploy --api-key @@ --force",
        '["deploy", "--client-secret", "@@", "--force"]',
        "export STRIPE_KEY=@@ && ./run",
        "//registry.example/:_authToken=@@",
        "aws configure set aws_secret_access_key @@",
        'os.environ["SHOP_TOKEN"] = "@@"',
        'api_key: str = "@@"',
        "'secret' => '@@',",
        "<password>@@</password>",
        "the API key is @@, thanks",
        "Mot de passe : @@",
        "API_KEY_PROD=@@",
        "GET /file?se=1&sig=@@ HTTP/1.1",
        "password: |\n  @@",
        'cookies={"theme": "dark", "sid": "@@"}',
        "echo @@ | docker login --password-stdin",
    ],
)
def test_finds_just_the_secret_however_the_text_is_escaped(form):
    for write in WRITINGS:
        assert found(write(form.replace("@@", KEY, 1))) == [KEY]


@pytest.mark.parametrize(
    ("form", "password"),
    [
        ("my password is @@.", "Tr0ub4dor"),
        ("PGPASSWORD=@@ psql shop", "swordfish"),
        ("DB_PASS=@@", "p&ss,w0rd!"),
        ("db:\n  password: @@\n  port: 5432", "swordfish"),
        ("Server=db;Pwd=@@;User Id=app", "swordfish"),
        ("host=db password=@@ dbname=shop", "swordfish"),
        ("postgres://app:@@@db/shop", "p@ss#1"),
        ('connect(password="@@")', "correct horse battery"),
        ("login --password @@", "swordfish"),
        ("curl -s -u ann:@@ https://shop.example", "swordfish"),
        ("['curl', '--user', 'ann:@@']", "swordfish"),
        ("mysql -u root -p@@ shop", "swordfish"),
        ("docker login -u ann -p '@@' registry.example", "sword fish"),
        ("CREATE USER ann WITH PASSWORD '@@';", "swordfish"),
        ('get(url, auth=("ann", "@@"))', "swordfish"),
    ],
)
def test_a_password_may_be_a_plain_word(form, password):
    for write in WRITINGS[:2]:
        assert found(write(form.replace("@@", password, 1))) == [password]


@pytest.mark.parametrize(
    "text",
    [
        "password = get_secret(user_id)",
        'token = os.environ["SHOP_TOKEN"]',
        "def connect(password: str, token: Optional[str] = None):",
        "    password: SecretStr",
        "Client(api_key=api_key, password=pw, secret=settings.SECRET)",
        "self.password = new_password",
        'input("password: ") + input("again: ")',
        'fields = ["username", "password", "email"]',
        'curl -H "Authorization: Bearer $TOKEN" -u "$USER:$PASS"',
        'headers = {"Authorization": f"Bearer {token}"}',
        "token: ${{ secrets.DEPLOY_TOKEN }}",
        "API_KEY=<your-key> OTHER_TOKEN=your_token_here",
        "postgres://app:${DB_PASSWORD}@db/shop",
        "https://shop.example:8080/users/@ann?key=price&code=US",
        f"max_tokens=4096&page_token={KEY}",
        f"Idempotency-Key: {KEY}",
        f'{{"sort_key": "{KEY}", "token": "USDC", "session_id": "{KEY}"}}',
        "Your password is incorrect. Authorization: pending review",
        "mkdir -p build && mysql -p shop && docker run -p 80:80 mongo",
        "PWD=/home/app --password-file /run/secrets/db",
        "Use the --password flag.",
        f"SECRET_ID={KEY} and the API key is wrong",
    ],
)
def test_code_and_ordinary_values_are_left(text):
    for write in WRITINGS:
        assert found(write(text)) == []


@pytest.mark.parametrize(
    ("path", "value", "expected"),
    [
        (["db_password"], "open sesame", True),
        (["card", "cvv"], 123, True),
        (["headers", "Authorization"], KEY, True),
        (["cookies", "sid"], "a1b2", True),
        (["secrets", "STRIPE"], KEY, True),
        (["cookies", "theme"], "dark", False),
        (["cookie"], "chocolate chip", False),
        (["authorization"], "approved", False),
        (["token"], "USDC", False),
        (["next_page_token"], KEY, False),
        (["key"], KEY, False),
        (["password"], {"type": "string"}, False),
        (["reset_password"], True, False),
    ],
)
def test_a_value_is_judged_by_its_name_and_surroundings(path, value, expected):
    assert is_credential(path, value) is expected


def test_a_fields_name_picks_out_the_secret_part():
    assert found(f"Token {KEY}", "Authorization") == found(f"lang=en; sid={KEY}", "Cookie") == [KEY]


@pytest.mark.parametrize(
    "value",
    [
        {"headers": [["Accept", "text/html"], ["X-Api-Key", KEY]]},
        {"headers": [{"value": f"Token {KEY}", "name": "Authorization"}]},
        {"cookies": [{"name": "visitor", "value": KEY, "domain": "shop.example"}]},
        {"argv": ["mysql", "-u", "root", f"-p{KEY}"]},
        {"argv": ["deploy", "--token", KEY]},
        {"auth": ["ann", KEY]},
    ],
)
def test_pairs_and_argument_lists_name_their_values(value):
    assert set(list_credentials(value)) == {KEY}
