import pytest

from harness import ROOT
from nulog_model import Parser

AT = "2026-02-27T08:00:01"
AWS_END = '"{agent}" - - arn:aws:tg/cart/73e2 "Root=1-58" "-" "-" 0 "forward" "-"'
# Each has the same request: from 10.0.0.7, GET /cart/{n}?full=1, 404 with 57 bytes.
LAYOUTS = {
    "Envoy": f'[{AT}.120Z] "GET /cart/{{n}}?full=1 HTTP/2" 404 {{flag}} 0 57 3 -'
    ' "10.0.0.7, 10.1.1.1" "{agent}" "cc21d9b0" "shop" "10.0.2.1:80"',
    "Istio": f'[{AT}.120Z] "GET /cart/{{n}}?full=1 HTTP/1.1" 404 {{flag}} via_upstream -'
    ' "-" 0 57 3 2 "-" "{agent}" "cc21d9b0" "shop" "10.1.0.4:80" inbound|80|| 127.0.0.6:4'
    " 10.1.0.4:80 10.0.0.7:0 - default",
    "HAProxy": "10.0.0.7:331 [27/Feb/2026:08:00:01.120] web~ shop/{flag} 10/0/-1/69/+109 404 57 - -"
    ' ---- 1/1/1/1/0 0/0 "GET /cart/{n}?full=1 HTTP/1.1"',
    "HAProxy, captures": "Feb 27 08:00:01 lb haproxy[14]: 10.0.0.7:331 [27/Feb/2026:08:00:01.120]"
    " web shop/a 10/0/3/69/109 404 57 - - SH-- 1/1/1/1/0 0/0 {{shop|{agent}}} {{}}"
    ' "GET https://shop.example/cart/{n}?full=1 HTTP/2.0"',
    "ingress-nginx": '10.0.0.7 - - [27/Feb/2026:08:00:01 +0000] "GET /cart/{n}?full=1 HTTP/1.1" 404'
    ' 57 "-" "{agent}" 90 0.003 [shop-cart-80] [] 10.1.0.4:80, 10.1.0.5:80 57 0.004 404 {flag}',
    "Traefik": '10.0.0.7 - - [27/Feb/2026:08:00:01 +0000] "GET /cart/{n}?full=1 HTTP/1.1" 404 57'
    ' "-" "{agent}" {n} "cart@kubernetes" "http://10.1.0.4:80" 3ms',
    "AWS application": f"h2 {AT}.120456Z app/shop/50dc 10.0.0.7:28 - -1 -1 -1 404 - 34 57"
    f' "GET https://shop.example:443/cart/{{n}}?full=1 HTTP/2.0" {AWS_END}',
    "AWS classic": f"{AT}.120456Z shop-lb 10.0.0.7:28 10.0.0.1:80 0.000073 0.001 0.00005 404 404 0"
    ' 57 "GET http://shop.example:80/cart/{n}?full=1 HTTP/1.1" "{agent}" - -',
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_request_line_gives_its_fields_and_one_template(from_kafka, name):
    values = [(4, "-", "curl/8.5"), ("top", "UF,URX", "Mozilla/5.0 (X11; Linux) Firefox/135.0")]
    first, second = from_kafka(*(LAYOUTS[name].format(n=n, flag=f, agent=a) for n, f, a in values))
    wanted = {"client": "10.0.0.7", "method": "GET", "path": "/cart/4", "query": "full=1"}
    assert (wanted | {"status": "404", "bytes": "57"}).items() <= first["fields"].items()
    assert first["fields"]["user_agent"] == (None if "HAProxy" in name else "curl/8.5")
    assert first["timestamp"].startswith(AT)
    assert first["template"] == second["template"]
    assert not any(map(str.isalnum, first["template"]))
    assert first["params"][first["param_names"].index("status")] == "404"


def test_a_connection_that_is_no_request_has_null_for_what_it_lacks(from_kafka):
    (record,) = from_kafka(
        "10.0.0.7:331 [27/Feb/2026:08:00:01.120] db pg/a 0/0/5007 212 -- 0/0/0/0/3 0/0"
    )
    assert [record["fields"][key] for key in ("client", "bytes", "status")] == [
        "10.0.0.7",
        "212",
        None,
    ]


def test_a_bundle_of_the_first_tokeniser_keeps_its_templates_until_it_is_retrained():
    line = LAYOUTS["HAProxy"].format(n=4, flag="a")
    stored = Parser.load(ROOT / "tests/fixtures/0.1.0/model.nulog", "cpu")
    assert "GET" in stored.parse([line])[0].template
    assert stored.fit([line]).parse([line])[0].template == Parser("cpu").parse([line])[0].template
