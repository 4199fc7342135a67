"""/metrics, as Prometheus's own parser reads it, and /health."""

from prometheus_client.parser import text_string_to_metric_families

from respstore.services.persistence.saving import Loading


def scrape(http, **options):
    families = list(text_string_to_metric_families(http.get("/metrics", **options).text))
    assert all(family.type in ("counter", "gauge") and family.documentation for family in families)
    samples = [sample for family in families for sample in family.samples]
    figures = {(each.name, *each.labels.values()): each.value for each in samples}
    assert len(figures) == len(samples)
    return figures


def test_the_figures_of_the_server_and_of_each_store(http, run):
    run("OS.STORE", "Tokens", "k", "v")
    for key in "kkx":
        run("OS.RETRIEVE", "Tokens", key, "ORNIL")
    run("SET", "k", "v")
    figures = scrape(http)
    assert figures["respstore_store_entries", "Tokens"] == 1
    assert figures["respstore_store_hits_total", "Tokens"] == 2
    assert figures["respstore_store_misses_total", "Tokens"] == 1
    assert figures["respstore_store_bytes", "Tokens"] > 0
    assert figures["respstore_command_calls_total", "os.retrieve"] == 3
    assert figures["respstore_database_keys", "0"] == 1
    assert figures["respstore_is_primary",] == figures["respstore_log_write_ok",] == 1


def test_a_stores_name_stays_text_and_a_private_one_stays_private(http, run):
    names = ['a"} 1\nforged{x="', "back\\slash\\n", "é\r#", "\\xfe"]
    for name in [*names, b"\xff", b"\xfe", *[f"s{n}" for n in range(1100)]]:
        run("OS.DEFINE", name)
    run("OS.DEFINE", "*", "persistent", "no")
    shown = {key[1] for key in scrape(http) if key[0] == "respstore_store_entries"}
    assert shown == {"default", "Tokens", "\\xff", *names, *[f"s{n}" for n in range(1100)]}


def test_a_user_is_shown_what_it_may_ask_for(serve):
    users = ["one on >pw +info +os.list +os.info store:A", "none on >pw +get"]
    _, http = serve(requirepass="secret", user=users, store=["A", "B"])
    figures = scrape(http, auth=("one", "pw"))
    assert [key[1] for key in figures if key[0] == "respstore_store_entries"] == ["A"]
    assert http.get("/metrics", auth=("none", "pw")).status_code == 403


def test_the_figures_are_the_same_as_the_oldest_release(http, run):
    names = {name for name, *_ in scrape(http)}
    run("CONFIG", "SET", "answer-as", "6.2")
    assert {name for name, *_ in scrape(http)} >= names


def test_health_fails_while_loading_and_with_the_disk(pair, http):
    assert http.get("/health").json() == {"status": "ok"}
    with pair[0]._embedded.borrowed() as runtime:
        runtime.engine.set_disk_failure("no space in /secret/folder")
    answer = http.get("/health")
    assert answer.status_code == 503 and "secret" not in answer.text
    with pair[0]._embedded.borrowed() as runtime:
        runtime.instance.service(Loading).begin(100)
    assert http.get("/health").json()["code"] == "LOADING"
    assert scrape(http)["respstore_loading",] == 1
