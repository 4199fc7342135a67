import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from respstore.base.words import split_words
from respstore.mule.command import main
from respstore.mule.properties import read_properties
from tests.support.paths import TEST_DATA
from tests.support.processes import CHILD_ENVIRONMENT, RESPSTORE

SAMPLES = TEST_DATA / "mule"
NAMESPACES = (
    'xmlns="http://www.mulesoft.org/schema/mule/core"'
    ' xmlns:os="http://www.mulesoft.org/schema/mule/os"'
    ' xmlns:ee="http://www.mulesoft.org/schema/mule/ee/core"'
    ' xmlns:objectstore="http://www.mulesoft.org/schema/mule/objectstore"'
    ' xmlns:secure="http://www.mulesoft.org/schema/mule/secure-properties"'
    ' xmlns:spring="http://www.springframework.org/schema/beans"'
    ' xmlns:context="http://www.springframework.org/schema/context"'
    ' xmlns:p="http://www.springframework.org/schema/p"'
    ' xmlns:doc="http://www.mulesoft.org/schema/mule/documentation"'
)
SWEEP = "expiration-interval 1 expiration-interval-unit minutes"
SHOP = [
    f"store Tokens_Store persistent yes entry-ttl 50 entry-ttl-unit minutes {SWEEP}",
    f"store Sync_State persistent yes {SWEEP}",
    "store Product_Cache persistent no max-entries 500"
    f" entry-ttl 600 entry-ttl-unit seconds {SWEEP}",
]
WITH_TTL = '<os:object-store name="s" entryTtl="${ttl}"/>'
TTL_7 = [f"store s persistent yes entry-ttl 7 entry-ttl-unit seconds {SWEEP}"]


def app(body, root="mule"):
    """A file whose line 2 is the body's first."""
    return f"<{root} {NAMESPACES}>\n{body}\n</{root}>"


def strategy(store):
    tag = "ee:object-store-caching-strategy"
    return app(f'<{tag} name="Strategy">{store}</{tag}>')


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Imports files given as keywords, `prod_yaml` being prod.yaml: (status, lines, errors)."""
    monkeypatch.chdir(tmp_path)

    def run(app_xml, **others):
        argv = []
        for keyword, content in {"app_xml": app_xml, **others}.items():
            name = keyword.replace("_", ".")
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
            argv += [name] if name.endswith(".xml") else ["--properties", name]
        status = main(argv)
        output = capsys.readouterr()
        return status, output.out.splitlines(), output.err

    return run


@pytest.mark.parametrize("kind", ["yaml", "properties"])
@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", " \n\n").encode(),
    ],
)
def test_the_sample_reads_the_same_however_it_was_saved(run, kind, save):
    properties = {f"shop_{kind}": save((SAMPLES / f"shop.{kind}").read_text())}
    assert run(save((SAMPLES / "shop.xml").read_text()), **properties) == (0, SHOP, "")


def test_elements_are_matched_by_namespace_and_not_by_prefix(run):
    body = """
        <os:object-store xmlns:os="http://example.com/buckets" name="theirs"/>
        <object-store name="core"/>
        <x:object-store xmlns:x="http://www.mulesoft.org/schema/mule/os" name="ours" doc:name="L"/>
        <!-- <os:object-store name="gone"/> -->"""
    assert run(app(body, root="module")) == (0, [f"store ours persistent yes {SWEEP}"], "")


@pytest.mark.parametrize(
    ("store", "expected"),
    [
        ('<os:private-object-store alias="Own"/>', f"Own persistent yes {SWEEP}"),
        (
            '<os:private-object-store expirationInterval="5" entryTtl="0" persistent="FALSE"/>',
            "Strategy persistent no expiration-interval 5 expiration-interval-unit minutes",
        ),
        (
            '<in-memory-store name="x" maxEntries="-1" entryTTL="6000" expirationInterval="500"/>',
            "Strategy persistent no entry-ttl 6000 entry-ttl-unit milliseconds"
            " expiration-interval 500 expiration-interval-unit milliseconds",
        ),
        (
            '<in-memory-store entryTtl="9"/>',
            f"Strategy persistent no entry-ttl 9 entry-ttl-unit seconds {SWEEP}",
        ),
        ('<managed-store storeName="M" persistent="true"/>', f"M persistent yes {SWEEP}"),
    ],
)
def test_inline_stores(run, store, expected):
    assert run(strategy(store)) == (0, [f"store {expected}"], "")


def test_nameless_private_stores_never_share_a_name(run):
    validator = (
        "<idempotent-message-validator><os:private-object-store/></idempotent-message-validator>"
    )
    _, lines, _ = run(app(f'<flow name="in">{validator * 2}</flow><os:object-store name="in"/>'))
    assert [line.split()[1] for line in lines] == ["in_2", "in_3", "in"]


def test_a_name_stays_one_word(run):
    _, [line], _ = run(app('<os:object-store name="café &quot;a&quot;&#10;port 1"/>'))
    assert split_words(line.encode())[:3] == [b"store", 'café "a"\nport 1'.encode(), b"persistent"]


def test_escapes_in_properties_are_utf_16(run):
    _, [line], _ = run(app('<os:object-store name="${n}"/>'), a_properties=r"n=\ud83d\ude00\u00e9")
    assert split_words(line.encode())[1] == "\N{GRINNING FACE}é".encode()


def test_a_store_declared_twice_must_agree(run):
    plain = app('<os:object-store name="s"/>')
    assert run(plain, b_xml=plain) == (0, [f"store s persistent yes {SWEEP}"], "")
    status, _, errors = run(plain, b_xml=app('<os:object-store name="s" maxEntries="1"/>'))
    assert (status, errors) == (1, "b.xml:2: store 's' has other settings at app.xml:2\n")


@pytest.mark.parametrize(
    "files",
    [
        {"a_properties": "! note\n  ttl : 7  "},
        {"a_properties": b"# caf\xe9\nt\\u0074l \\\n   7"},
        {"a_properties": "env=prod\nprod.ttl=7\nttl=${${env}.ttl}"},
        {"a_properties": "ttl=${secure::real}\nreal=7"},
        {"a_properties": "ttl=${missing:7}"},
        {"a_properties": "ttl=1", "b_yml": "ttl: 7"},
        {"a_yaml": "base: &base {ttl: 7}\n<<: *base"},
        {"a_yaml": "ttl: 007".encode("utf-16")},
        {"b_xml": app('<global-property name="ttl" value="7"/>')},
        {"b_xml": app('<global-property name="ttl" value="1"/>'), "a_yaml": "ttl: 7"},
    ],
)
def test_placeholders(run, files):
    assert run(app(WITH_TTL), **files) == (0, TTL_7, "")


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ('name="s" entryTtl="${nope}"', "no value for ${nope}"),
        ('name="s" entryTtl="${loop}"', "${loop} refers to itself"),
        ('name="s" entryTtl="${secure::secret}"', "is encrypted"),
        ('name="s" entryTtl="${open"', "never closed"),
        ('name="s" entryTtl="#[vars.ttl]"', "only Mule can evaluate"),
        ('name="s" entryTtl="1.5"', "not a whole number"),
        ('name="s" maxEntries="-1"', "cannot be negative"),
        ('name="s" entryTtl="1" entryTtlUnit="WEEKS"', "'WEEKS', not one of"),
        ('name="s" persistent="maybe"', "not one of true, false"),
        ('name="s" maxEntrys="1"', "unknown attribute 'maxEntrys'"),
        ('name="default"', "reserved"),
        (f'name="{"n" * 1025}"', "over 1024 bytes"),
        ('doc:name="s"', "has no name"),
    ],
)
def test_a_store_it_cannot_read_is_named_with_file_and_line_and_left_out(run, attributes, cause):
    body = f'<os:object-store name="good"/>\n<os:object-store {attributes}/>'
    status, lines, errors = run(app(body), a_properties="loop=${loop}\nsecret=![abc]")
    assert (status, lines) == (1, [f"store good persistent yes {SWEEP}"])
    assert errors.startswith("app.xml:3: ") and cause in errors and errors.count("\n") == 1


def test_a_custom_store_is_reported(run):
    status, _, errors = run(strategy('<custom-object-store class="a.B"/>'))
    assert status == 1 and "app.xml:2: <custom-object-store> has no equivalent" in errors


DOUBLING_YAML = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{l: *a{n}, r: *a{n}}}\n" for n in range(60)
)
DOUBLING_PROPERTIES = "ttl=${a0}\na30=x\n" + "".join(
    f"a{n}=${{a{n + 1}}}${{a{n + 1}}}\n" for n in range(30)
)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"app_xml": app("<flow>")}, "app.xml:3: not well-formed XML: mismatched tag"),
        ({"app_xml": '<?xml version="1.0" encoding="x"?><a/>'}, "cannot read its encoding"),
        ({"app_xml": '<!DOCTYPE a [<!ENTITY b "c"><!ENTITY d "&b;&b;">]><a>&d;</a>'}, "DOCTYPE"),
        ({"app_xml": '<!DOCTYPE a [<!ENTITY b SYSTEM "app.xml">]><a>&b;</a>'}, "DOCTYPE"),
        ({"app_xml": '<!DOCTYPE a SYSTEM "app.xml"><a/>'}, "DOCTYPE"),
        ({"a_yaml": "a: 1\n\tb: 2"}, "a.yaml:2: not valid YAML"),
        ({"a_yaml": b"a: caf\xe9"}, "save it as UTF-8"),
        ({"a_yaml": "ttl:\N{NO-BREAK SPACE}7"}, "a.yaml:1: a no-break space"),
        ({"a_yaml": "a: &a {b: *a}"}, "nested too deeply"),
        ({"a_yaml": DOUBLING_YAML}, "too many properties"),
        ({"a_properties": DOUBLING_PROPERTIES}, "grows past"),
        ({"a_properties": "ttl=7".encode("utf-16")}, "save it as UTF-8"),
    ],
)
def test_broken_and_hostile_files_get_a_message(run, files, message):
    status, lines, errors = run(**{"app_xml": app(WITH_TTL), **files})
    assert (status, lines) == (1, []) and message in errors


def test_a_file_with_no_stores_says_so(run):
    assert run("<a>" * 20_000 + "</a>" * 20_000) == (0, [], "no object stores found\n")


def test_the_command_line():
    arguments = [SAMPLES / "shop.xml", "--properties", SAMPLES / "shop.yaml"]
    command = [*RESPSTORE, "import-mule", *arguments]
    assert subprocess.check_output(command, env=CHILD_ENVIRONMENT, text=True).splitlines() == SHOP


def ms(ttl, interval):
    sweep = f"expiration-interval {interval} expiration-interval-unit milliseconds"
    return f"entry-ttl {ttl} entry-ttl-unit milliseconds {sweep}" if ttl else sweep


IN_MEMORY = 'class="org.mule.util.store.InMemoryObjectStore"'
LIMITS = 'maxEntries="3" entryTtl="90" expirationInterval="5"'


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (
            f'<objectstore:config name="C" partition="carts" persistent="true" {LIMITS}/>',
            f"carts persistent yes max-entries 3 {ms(90, 5)}",
        ),
        ('<objectstore:config name="C" partition="carts"/>', f"carts persistent no {SWEEP}"),
        (
            '<objectstore:config name="C" objectStore-ref="_defaultInMemoryObjectStore"/>',
            f"C persistent no {SWEEP}",
        ),
        (
            '<flow name="f"><idempotent-message-filter>'
            '<simple-text-file-store name="seen" directory="d" entryTTL="60"/>'
            "</idempotent-message-filter></flow>",
            f"seen persistent yes max-entries 4000 {ms(60, 1000)}",
        ),
        (
            '<flow name="f"><idempotent-message-filter><in-memory-store/>'
            "</idempotent-message-filter></flow>",
            f"f persistent no max-entries 4000 {ms(0, 1000)}",
        ),
        (
            f'<spring:bean id="b" {IN_MEMORY} p:maxEntries="-1">'
            '<spring:property name="entryTTL"><spring:value>8</spring:value></spring:property>'
            '<spring:property name="expirationInterval" value="2"/></spring:bean>'
            '<objectstore:config name="C" objectStore-ref="b"/>',
            f"b persistent no {ms(8, 2)}",
        ),
        (
            f'<ee:http-caching-strategy name="H"><custom-object-store {IN_MEMORY}>'
            '<spring:property name="maxEntries" value="6"/></custom-object-store>'
            "</ee:http-caching-strategy>",
            f"H persistent no max-entries 6 {ms(0, 1000)}",
        ),
        (
            '<ee:object-store-caching-strategy name="S" persistent="true"'
            ' maxEntries="3" entryTTL="90" expirationInterval="5"/>',
            f"S persistent yes max-entries 3 {ms(90, 5)}",
        ),
    ],
)
def test_mule_3_forms(run, body, expected):
    assert run(app(body)) == (0, [f"store {expected}"], "")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('<objectstore:config partition="p" entryTtl="9"/>', "without maxEntries and expirationI"),
        ('<managed-store storeName="m" entryTTL="9"/>', "ignores without maxEntries"),
        ('<spring:bean id="b" class="com.shop.EhCacheObjectStore"/>', "(b com.shop.EhCacheObj"),
        ('<ee:object-store-caching-strategy name="S" entryTTL="9"/>', "by hand (S)"),
        ('<in-memory-store xmlns="http://www.mulesource.org/schema/mule/core/2.2"/>', "by hand"),
    ],
)
def test_a_mule_3_store_whose_meaning_is_in_doubt_is_a_complaint(run, body, cause):
    status, lines, errors = run(app(body))
    assert (status, lines) == (1, []) and errors.startswith("app.xml:2: ") and cause in errors


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ('<os:object-store name="s" config-ref="Redis"/>', "'s' has config-ref 'Redis'"),
        ('<ee:object-store-caching-strategy name="Rates"/>', "'Rates' caches in memory"),
        ("<ee:cache/>", "caches in memory"),
        ("<idempotent-message-validator/>", "for five minutes"),
        ('<watermark variable="v"/>', "default store"),
        ('<objectstore:config name="C"/><objectstore:store config-ref="C"/>', "default store"),
        ('<os:store key="k"/><os:retrieve key="k"/>', "default store"),
        ('<os:store objectStore="far"/><os:clear objectStore="far"/>', "'far', which no file"),
        ('<until-successful objectStore-ref="far"/>', "'far', which no file"),
        (
            f'<spring:bean id="b" {IN_MEMORY}/>'
            '<objectstore:config name="C" objectStore-ref="b" partition="p" persistent="true"/>',
            "'b', in place of its partition, persistent",
        ),
        ('<import file="absent.xml"/>', "'absent.xml' is not read"),
    ],
)
def test_what_has_no_line_gets_a_note(run, body, note):
    status, _, errors = run(app(body))
    assert status == 0 and errors.startswith("app.xml:2: note: ") and note in errors
    assert errors.count("\n") == 1


@pytest.fixture
def run_project(tmp_path, capsys, monkeypatch):
    """Imports a project's XML, beside which `resources` holds the files given by name."""
    monkeypatch.chdir(tmp_path)

    def run_project(body, resources, *options):
        for folder in ("mule", "resources"):
            Path("src/main", folder).mkdir(parents=True)
        Path("src/main/mule/app.xml").write_text(app(body))
        for name, content in resources.items():
            Path("src/main/resources", name).write_text(content)
        given = [f"--properties=src/main/resources/{name}" for name in options]
        status = main(["src/main/mule/app.xml", *given])
        output = capsys.readouterr()
        return status, output.out.splitlines(), output.err

    return run_project


DEFAULT_TTL = '<global-property name="ttl" value="1"/>'
BY_ENVIRONMENT = (
    '<global-property name="env" value="dev"/><configuration-properties file="${env}.yaml"/>'
)


def named(*files):
    return "".join(f'<configuration-properties file="{name}"/>' for name in files)


@pytest.mark.parametrize(
    ("body", "resources", "options"),
    [
        (DEFAULT_TTL + named("a.yaml"), {"a.yaml": "ttl: 7"}, []),
        (named("a.yaml", "b.yaml"), {"a.yaml": "ttl: 7", "b.yaml": "ttl: 2"}, []),
        (named("a.yaml", "absent.yaml"), {"a.yaml": "ttl: 7"}, []),
        (named("a.yaml"), {"a.yaml": "ttl: 2", "b.yaml": "ttl: 7"}, ["b.yaml"]),
        (BY_ENVIRONMENT, {"dev.yaml": "ttl: 7"}, []),
        (BY_ENVIRONMENT, {"a.yaml": "env: prod", "prod.yaml": "ttl: 7"}, ["a.yaml"]),
        (
            BY_ENVIRONMENT + DEFAULT_TTL.replace("1", "7"),
            {"dev.yaml": "ttl: 2", "prod.yaml": "other: 1"},
            ["prod.yaml"],
        ),
        (
            '<secure:config file="s.yaml"/>' + named("a.yaml"),
            {"s.yaml": "{ttl: 2, real: 7}", "a.yaml": "{ttl: '${secure::real}', real: 3}"},
            [],
        ),
        (
            '<context:property-placeholder location="a.properties, classpath:/b.properties"/>',
            {"a.properties": "ttl=2", "b.properties": "ttl=7"},
            [],
        ),
        (
            '<import file="more.xml"/>',
            {"more.xml": app('<import file="more.xml"/>' + named("a.yaml")), "a.yaml": "ttl: 7"},
            [],
        ),
    ],
)
def test_properties_have_mules_precedence(run_project, body, resources, options):
    assert run_project(body + WITH_TTL, resources, *options) == (0, TTL_7, "")


@pytest.mark.parametrize(
    ("body", "resources", "cause"),
    [
        (named("absent.yaml"), {}, "may be set in 'absent.yaml'"),
        (named("${env}.yaml"), {}, "no value for ${env}"),
        (named("a.yaml"), {"a.yaml": "a: ["}, "not valid YAML"),
        (
            '<context:property-placeholder location="a.properties"/>',
            {"a.properties": "ttl=7"},
            "differs between a file and a global-property",
        ),
    ],
)
def test_a_default_is_not_taken_while_a_file_may_override_it(run_project, body, resources, cause):
    status, lines, errors = run_project(DEFAULT_TTL + body + WITH_TTL, resources)
    assert (status, lines) == (1, []) and cause in errors


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.dictionaries(st.text(min_size=1), st.text()), st.sampled_from(["=", " : ", " \\\n\t"]))
def test_java_properties_read_back_what_was_escaped(tmp_path_factory, properties, separator):
    def escaped(text):
        units = text.encode("utf-16-be").hex(" ", 2).split()
        return text if text.isalnum() else "".join(f"\\u{unit}" for unit in units)

    path = tmp_path_factory.getbasetemp() / "fuzzed.properties"
    lines = [escaped(key) + separator + escaped(value) for key, value in properties.items()]
    path.write_text("\n# note\n".join(lines), encoding="utf-8")
    assert read_properties(str(path)) == properties


def test_a_missing_file(tmp_path, capsys):
    assert main([str(tmp_path / "absent.xml")]) == 1
    assert "absent.xml: No such file or directory" in capsys.readouterr().err
