"""Every directive, declared once: its name, default, kind of value and when it may change."""

from typing import Final

from respstore.base.numbers import INT32_MAX, INT32_MIN, UINT64_MAX
from respstore.base.version import DEFAULT_RELEASE
from respstore.config.directive import (
    DISK,
    IMMUTABLE,
    INSTANCE,
    LISTENERS,
    MEMORY,
    OOM_SCORE,
    OPEN_FILES,
    PROTECTED,
    REPLICATION,
    SLOW_LOG,
    USERS,
    Directive,
    setting,
)
from respstore.config.kinds import (
    COUNT,
    FILE_NAME,
    PATH,
    PORT,
    POSITIVE,
    SIZE,
    SMALL_COUNT,
    TEXT,
    YES_NO,
    Addresses,
    BufferLimits,
    Choice,
    ChunkSize,
    Clamped,
    CompactionPolicy,
    Endpoints,
    EventClasses,
    FileMode,
    FolderPath,
    Fraction,
    Hostname,
    Hostnames,
    Integer,
    Only,
    OnlyWord,
    OomScores,
    OptionalFileName,
    Percentiles,
    Primary,
    ReleaseName,
    SavePoints,
    ShardName,
    ShardNames,
    ShutdownOptions,
    Size,
    SizeOrPercent,
    Tolerance,
)

_MB: Final = 1 << 20
_SIGNED: Final = Integer(INT32_MIN, INT32_MAX)
_SEARCH: Final = "8.0-full"
_WHO: Final = Choice("no yes local")
_FACILITY: Final = Choice("user local0 local1 local2 local3 local4 local5 local6 local7")
_EVICTION_POLICY: Final = Choice(
    "volatile-lru volatile-lfu volatile-random volatile-ttl volatile-lrm "
    "allkeys-lru allkeys-lfu allkeys-random allkeys-lrm noeviction",
    later="volatile-lrm allkeys-lrm",
    since="8.6",
)


class Config:
    """One attribute for each directive. Replace a list or dict value; never change it in place."""

    # Listening and clients
    bind: list[str] = setting(["127.0.0.1", "-::1"], Addresses(), followers=LISTENERS)
    port = setting(6379, PORT, followers=LISTENERS)
    unixsocket = setting("", PATH, IMMUTABLE)
    unixsocketperm = setting(0, FileMode(0, 0o777), IMMUTABLE)
    tcp_backlog = setting(511, SMALL_COUNT, IMMUTABLE)
    tcp_keepalive = setting(300, SMALL_COUNT)
    timeout = setting(0, SMALL_COUNT)
    bind_source_addr = setting("", TEXT, followers=LISTENERS, since="7.0")
    socket_mark_id = setting(0, Integer(0, 2**32 - 1), IMMUTABLE, since="7.0")
    answer_as = setting(DEFAULT_RELEASE, ReleaseName(), followers=INSTANCE)

    # Security
    protected_mode = setting(True, YES_NO)
    requirepass = setting("", TEXT, secret=True, followers=USERS)
    aclfile = setting("", PATH, IMMUTABLE)
    acllog_max_len = setting(128, COUNT)
    acl_pubsub_default = setting("resetchannels", Choice("allchannels resetchannels"))
    enable_debug_command = setting("no", _WHO, IMMUTABLE, since="7.0")
    enable_module_command = setting("no", _WHO, IMMUTABLE, since="7.0")
    enable_protected_configs = setting("no", _WHO, IMMUTABLE, inert=True, since="7.0")
    enable_test_commands = setting(False, YES_NO, IMMUTABLE, hidden=True)
    hide_user_data_from_log = setting(False, YES_NO, since="7.4 valkey-8.0")

    # TLS
    tls_port = setting(0, PORT, followers=LISTENERS)
    tls_cert_file = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_key_file = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_key_file_pass = setting("", TEXT, secret=True, followers=LISTENERS)
    tls_client_cert_file = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_client_key_file = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_client_key_file_pass = setting("", TEXT, secret=True, followers=LISTENERS)
    tls_ca_cert_file = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_ca_cert_dir = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_dh_params_file = setting("", PATH, PROTECTED, followers=LISTENERS)
    tls_auth_clients = setting("yes", Choice("no yes optional"), followers=LISTENERS)
    tls_protocols = setting("", TEXT, followers=LISTENERS)
    tls_ciphers = setting("", TEXT, followers=LISTENERS)
    tls_ciphersuites = setting("", TEXT, followers=LISTENERS)
    tls_prefer_server_ciphers = setting(False, YES_NO, followers=LISTENERS)
    tls_replication = setting(False, YES_NO, followers=LISTENERS)
    tls_cluster = setting(False, YES_NO, followers=LISTENERS)
    tls_session_caching = setting(True, YES_NO, followers=LISTENERS)
    tls_session_cache_size = setting(20480, SMALL_COUNT, inert=True)
    tls_session_cache_timeout = setting(300, SMALL_COUNT, followers=LISTENERS)

    # HTTP
    http_port = setting(0, PORT, followers=LISTENERS)
    http_hosts: list[str] = setting([], Hostnames())
    http_timeout = setting(10, POSITIVE)

    # The process
    daemonize = setting(False, YES_NO, IMMUTABLE)
    supervised = setting("no", Choice("upstart systemd auto no"), IMMUTABLE)
    set_proc_title = setting(True, YES_NO, IMMUTABLE)
    pidfile = setting("", PATH, IMMUTABLE)
    logfile = setting("", PATH, IMMUTABLE)
    loglevel = setting("notice", Choice("debug verbose notice warning nothing"))
    syslog_enabled = setting(False, YES_NO, IMMUTABLE)
    syslog_ident = setting("redis", TEXT, IMMUTABLE)
    syslog_facility = setting("local0", _FACILITY, IMMUTABLE)
    shutdown_on_sigint = setting("default", ShutdownOptions(), since="7.0")
    shutdown_on_sigterm = setting("default", ShutdownOptions(), since="7.0")
    shutdown_timeout = setting(10, SMALL_COUNT, since="7.0")
    oom_score_adj = setting("no", Choice("no yes relative absolute"), followers=OOM_SCORE)
    oom_score_adj_values: list[int] = setting([0, 200, 800], OomScores(), followers=OOM_SCORE)
    hz = setting(10, Clamped(1, 500))

    # Data and limits
    databases = setting(16, POSITIVE, IMMUTABLE)
    notify_keyspace_events = setting("", EventClasses(), followers=INSTANCE)
    lock_timeout = setting(4000, SMALL_COUNT)
    busy_reply_threshold = setting(5000, COUNT, alias="lua-time-limit", since="7.0")
    lua_enable_deprecated_api = setting(False, YES_NO, IMMUTABLE, hidden=True)
    script_max_memory = setting(512 * _MB, Size(_MB))
    max_stores = setting(10000, COUNT)
    max_locks = setting(1000000, COUNT)
    max_waiters = setting(100000, COUNT)
    maxclients = setting(10000, Integer(1, 2**32 - 1), followers=OPEN_FILES)
    proto_max_bulk_len = setting(512 * _MB, Size(_MB), followers=INSTANCE)
    client_query_buffer_limit = setting(1024 * _MB, Size(_MB), followers=INSTANCE)
    client_output_buffer_limit: dict[str, tuple[int, int, int]] = setting(
        {
            "normal": (1024 * _MB, 0, 0),
            "replica": (256 * _MB, 64 * _MB, 60),
            "pubsub": (32 * _MB, 8 * _MB, 60),
        },
        BufferLimits(),
        followers=INSTANCE,
    )
    tracking_table_max_keys = setting(1000000, COUNT)
    maxmemory = setting(0, Size(0, UINT64_MAX), followers=MEMORY | INSTANCE)
    maxmemory_policy = setting("noeviction", _EVICTION_POLICY, followers=MEMORY | INSTANCE)
    maxmemory_samples = setting(5, Integer(1, 64), followers=MEMORY | INSTANCE)
    maxmemory_eviction_tenacity = setting(10, Integer(0, 100), followers=MEMORY | INSTANCE)
    maxmemory_clients = setting(0, SizeOrPercent(), followers=MEMORY | INSTANCE, since="7.0")
    lazyfree_lazy_user_flush = setting(False, YES_NO)
    lfu_log_factor = setting(10, SMALL_COUNT, followers=INSTANCE)
    lfu_decay_time = setting(1, SMALL_COUNT, followers=INSTANCE)

    # Persistence
    dir = setting(".", FolderPath(), PROTECTED)
    dbfilename = setting("dump.rdb", OptionalFileName(), PROTECTED)
    appendonly = setting(True, YES_NO, followers=DISK)
    appendfsync = setting("always", Choice("everysec always no"), followers=DISK)
    appendfilename = setting("appendonly.aof", FILE_NAME, IMMUTABLE)
    appenddirname = setting("appendonlydir", FILE_NAME, IMMUTABLE, since="7.0")
    aof_load_truncated = setting(True, YES_NO)
    aof_timestamp_enabled = setting(False, Only(False), since="7.0")
    auto_aof_rewrite_percentage = setting(100, SMALL_COUNT)
    auto_aof_rewrite_min_size = setting(64 * _MB, SIZE)
    save: list[tuple[int, int]] = setting([], SavePoints(), followers=DISK)
    stop_writes_on_bgsave_error = setting(True, YES_NO, followers=DISK)
    rdbcompression = setting(True, YES_NO)
    rdbchecksum = setting(True, YES_NO, IMMUTABLE, inert=True)
    rdb_key_save_delay = setting(0, _SIGNED, hidden=True, inert=True)
    key_load_delay = setting(0, _SIGNED, hidden=True, inert=True)

    # Replication
    replicaof: tuple[str, int] | None = setting(None, Primary(), IMMUTABLE, alias="slaveof")
    masterauth = setting("", TEXT, secret=True, valkey_name="primaryauth")
    masteruser = setting("", TEXT, secret=True, valkey_name="primaryuser")
    replica_read_only = setting(True, YES_NO, alias="slave-read-only", followers=REPLICATION)
    replica_serve_stale_data = setting(
        True, YES_NO, alias="slave-serve-stale-data", followers=REPLICATION
    )
    replica_priority = setting(100, SMALL_COUNT, alias="slave-priority", followers=REPLICATION)
    replica_announced = setting(True, YES_NO, followers=REPLICATION)
    replica_announce_ip = setting("", TEXT, alias="slave-announce-ip", followers=REPLICATION)
    replica_announce_port = setting(0, PORT, alias="slave-announce-port", followers=REPLICATION)
    replica_ignore_maxmemory = setting(
        True, Only(True), alias="slave-ignore-maxmemory", followers=REPLICATION
    )
    replica_ignore_disk_write_errors = setting(False, YES_NO, followers=REPLICATION, since="7.0")
    repl_backlog_size = setting(_MB, Size(1))
    repl_backlog_ttl = setting(3600, COUNT)
    repl_timeout = setting(60, POSITIVE)
    repl_ping_replica_period = setting(10, POSITIVE, alias="repl-ping-slave-period")
    repl_disable_tcp_nodelay = setting(False, YES_NO)
    min_replicas_to_write = setting(
        0, SMALL_COUNT, alias="min-slaves-to-write", followers=REPLICATION
    )
    min_replicas_max_lag = setting(
        10, SMALL_COUNT, alias="min-slaves-max-lag", followers=REPLICATION
    )
    propagation_error_behavior = setting(
        "stop", Choice("stop ignore panic panic-on-replicas"), since="7.0"
    )

    # Cluster
    cluster_enabled = setting(False, YES_NO, IMMUTABLE)
    cluster_config_file = setting("nodes.conf", PATH, IMMUTABLE, since="7.0")
    cluster_shard = setting("", ShardName(), IMMUTABLE, hidden=True)
    cluster_shards: list[str] = setting([], ShardNames(), IMMUTABLE, hidden=True)
    cluster_sentinels: list[tuple[str, int]] = setting([], Endpoints())
    cluster_sentinel_user = setting("", TEXT, secret=True)
    cluster_sentinel_pass = setting("", TEXT, secret=True)
    cluster_allow_reads_when_down = setting(False, YES_NO)
    cluster_announce_ip = setting("", TEXT)
    cluster_announce_port = setting(0, PORT)
    cluster_announce_tls_port = setting(0, PORT)
    cluster_announce_hostname = setting("", Hostname(), since="7.0")
    cluster_preferred_endpoint_type = setting(
        "ip", Choice("ip hostname unknown-endpoint"), since="7.0"
    )

    # Monitoring
    slowlog_log_slower_than = setting(
        10000, Integer(-1), followers=SLOW_LOG, valkey_name="commandlog-execution-slower-than"
    )
    slowlog_max_len = setting(128, COUNT, valkey_name="commandlog-slow-execution-max-len")
    slowlog_entry_max_argc = setting(32, Integer(2, 2**31 - 1), since="8.8")
    slowlog_entry_max_string_len = setting(128, Size(1), since="8.8")
    latency_monitor_threshold = setting(0, COUNT, followers=SLOW_LOG)
    latency_tracking = setting(True, YES_NO, since="7.0")
    latency_tracking_info_percentiles: list[float] = setting(
        [50.0, 99.0, 99.9], Percentiles(), since="7.0"
    )
    commandlog_request_larger_than = setting(_MB, Integer(-1), since="valkey-8.1")
    commandlog_reply_larger_than = setting(_MB, Integer(-1), since="valkey-8.1")
    commandlog_large_request_max_len = setting(128, COUNT, since="valkey-8.1")
    commandlog_large_reply_max_len = setting(128, COUNT, since="valkey-8.1")
    availability_zone = setting("", TEXT, since="valkey-8.0")

    # Features of later releases that this server has only in their default position
    aof_load_corrupt_tail_max_size = setting("0", OnlyWord("0"), since="8.4")
    key_memory_histograms = setting(False, Only(False), since="8.6")
    tls_auth_clients_user = setting("off", OnlyWord("off"), since="8.6 valkey-9.0")
    cluster_slot_stats_enabled = setting(False, Only(False), since="8.2 valkey-8.0")
    cluster_databases = setting("1", OnlyWord("1"), IMMUTABLE, since="valkey-9.0")
    extended_redis_compatibility = setting(False, Only(False), since="valkey-8.0")
    import_mode = setting(False, Only(False), since="valkey-8.1")
    log_format = setting("legacy", OnlyWord("legacy"), since="valkey-8.1")
    log_timestamp_format = setting("legacy", OnlyWord("legacy"), since="valkey-8.1")
    rdb_version_check = setting("strict", OnlyWord("strict"), since="valkey-8.1")
    mptcp = setting(False, Only(False), IMMUTABLE, since="valkey-9.0")
    repl_mptcp = setting(False, Only(False), IMMUTABLE, since="valkey-9.0")
    tls_auto_reload_interval = setting("0", OnlyWord("0"), since="valkey-9.1")

    # Sizes at which Redis changes a value's encoding. OBJECT ENCODING answers by them.
    hash_max_listpack_entries = setting(512, COUNT, alias="hash-max-ziplist-entries", since="7.0")
    hash_max_listpack_value = setting(64, SIZE, alias="hash-max-ziplist-value", since="7.0")
    list_max_listpack_size = setting(-2, _SIGNED, alias="list-max-ziplist-size", since="7.0")
    set_max_intset_entries = setting(512, COUNT)
    set_max_listpack_entries = setting(128, COUNT, since="7.2")
    set_max_listpack_value = setting(64, COUNT, since="7.2")
    zset_max_listpack_entries = setting(128, COUNT, alias="zset-max-ziplist-entries", since="7.0")
    zset_max_listpack_value = setting(64, SIZE, alias="zset-max-ziplist-value", since="7.0")
    array_slice_size = setting(4096, Integer(256, 65536), since="8.8")
    array_sparse_kmax = setting(10, Integer(0, 256), since="8.8")
    array_sparse_kmin = setting(5, Integer(0, 256), inert=True, since="8.8")
    hll_sparse_max_bytes = setting(3000, SIZE)
    stream_node_max_bytes = setting(4096, SIZE)
    stream_node_max_entries = setting(100, COUNT)
    stream_idmp_duration = setting(100, Integer(1, 86_400), since="8.6")
    stream_idmp_maxsize = setting(100, Integer(1, 10_000), since="8.6")

    # The shape of a Bloom or cuckoo filter, where the command that creates it does not say
    bf_error_rate = setting(0.01, Fraction(), since="8.0-full")
    bf_initial_size = setting(100, Integer(1, 1 << 30), since="8.0-full")
    bf_expansion_factor = setting(2, Integer(0, 32768), since="8.0-full")
    cf_bucket_size = setting(2, Integer(1, 255), since="8.0-full")
    cf_initial_size = setting(1024, Integer(4, 1 << 30), since="8.0-full")
    cf_max_iterations = setting(20, Integer(1, 65535), since="8.0-full")
    cf_expansion_factor = setting(1, Integer(0, 32768), since="8.0-full")
    cf_max_expansions = setting(32, Integer(1, 65536), since="8.0-full")

    # Search
    search_default_dialect = setting(1, Integer(1, 4), since=_SEARCH)
    search_timeout = setting(2000, COUNT, since=_SEARCH)
    search_on_timeout = setting("return", Choice("return fail"), since=_SEARCH)
    search_min_prefix = setting(2, Integer(1), since=_SEARCH)
    search_max_prefix_expansions = setting(1_000_000, Integer(1), since=_SEARCH)
    search_min_stem_len = setting(4, Integer(2, 2**32 - 1), since=_SEARCH)
    search_min_phonetic_term_len = setting(3, Integer(1), since=_SEARCH)
    search_multi_text_slop = setting(
        100, Integer(1, 2**32 - 1), IMMUTABLE, hidden=True, since=_SEARCH
    )
    search_max_search_results = setting(1_000_000, Integer(0, 1 << 31), since=_SEARCH)
    search_max_aggregate_results = setting(1 << 31, Integer(0, 1 << 31), since=_SEARCH)
    search_cursor_max_idle = setting(300_000, Integer(1), since=_SEARCH)
    search_index_cursor_limit = setting(128, COUNT, since=_SEARCH)
    search_bm25std_tanh_factor = setting(4, Integer(1, 10_000), since=_SEARCH)

    # The threads, garbage collector and structures of Redis's search module
    search_workers = setting(0, Integer(0, 8192), inert=True, since=_SEARCH)
    search_min_operation_workers = setting(4, Integer(0, 8192), inert=True, since=_SEARCH)
    search_fork_gc_run_interval = setting(30, Integer(1), inert=True, since=_SEARCH)
    search_fork_gc_retry_interval = setting(5, Integer(1), inert=True, since=_SEARCH)
    search_fork_gc_clean_threshold = setting(100, COUNT, inert=True, since=_SEARCH)
    search_union_iterator_heap = setting(20, Integer(1), inert=True, since=_SEARCH)
    search_vss_max_resize = setting(0, COUNT, inert=True, since=_SEARCH)
    search_indexer_yield_every_ops = setting(1000, Integer(1), inert=True, since=_SEARCH)
    search_enable_unstable_features = setting(False, YES_NO, inert=True, since=_SEARCH)
    search_max_doctablesize = setting(
        1_000_000, Integer(1, 100_000_000), IMMUTABLE, hidden=True, inert=True, since=_SEARCH
    )
    search_gc_scan_size = setting(
        100, Integer(1), IMMUTABLE, hidden=True, inert=True, since=_SEARCH
    )
    search_no_gc = setting(False, YES_NO, IMMUTABLE, hidden=True, inert=True, since=_SEARCH)

    # The settings of a time series, where the command that creates it does not say
    ts_retention_policy = setting(0, Integer(), since="8.0-full")
    ts_duplicate_policy = setting("block", Choice("block first last min max sum"), since="8.0-full")
    ts_encoding = setting("compressed", Choice("compressed uncompressed"), since="8.0-full")
    ts_chunk_size_bytes = setting(4096, ChunkSize(48, 1 << 20), since="8.0-full")
    ts_ignore_max_time_diff = setting(0, Integer(), since="8.0-full")
    ts_ignore_max_val_diff = setting(0.0, Tolerance(), since="8.0-full")
    ts_compaction_policy = setting("", CompactionPolicy(), since="8.0-full")
    ts_num_threads = setting(3, Integer(1, 16), inert=True, since="8.0-full")

    # Redis's allocator, threads and process
    activedefrag = setting(False, YES_NO, inert=True)
    active_defrag_cycle_min = setting(1, Integer(1, 99), inert=True)
    active_defrag_cycle_max = setting(25, Integer(1, 99), inert=True)
    active_defrag_ignore_bytes = setting(100 * _MB, Size(1), inert=True)
    active_defrag_max_scan_fields = setting(1000, Integer(1), inert=True)
    active_defrag_threshold_lower = setting(10, Integer(0, 1000), inert=True)
    active_defrag_threshold_upper = setting(100, Integer(0, 1000), inert=True)
    active_defrag_cycle_us = setting(500, Integer(0, 100_000), inert=True, since="valkey-8.1")
    lookahead = setting(16, POSITIVE, inert=True, since="8.4")
    prefetch_batch_max_size = setting(16, Integer(0, 128), inert=True, since="valkey-8.0")
    vset_force_single_threaded_execution = setting(False, YES_NO, inert=True, since="8.4")
    active_expire_effort = setting(1, Integer(1, 10), inert=True)
    activerehashing = setting(True, YES_NO, inert=True)
    dynamic_hz = setting(True, YES_NO, inert=True)
    list_compress_depth = setting(0, SMALL_COUNT, inert=True)
    jemalloc_bg_thread = setting(True, YES_NO, inert=True)
    disable_thp = setting(True, YES_NO, IMMUTABLE, inert=True)
    lazyfree_lazy_eviction = setting(False, YES_NO, inert=True)
    lazyfree_lazy_expire = setting(False, YES_NO, inert=True)
    lazyfree_lazy_server_del = setting(False, YES_NO, inert=True)
    lazyfree_lazy_user_del = setting(False, YES_NO, inert=True)
    replica_lazy_flush = setting(False, YES_NO, alias="slave-lazy-flush", inert=True)
    io_threads = setting(1, Integer(1, 128), IMMUTABLE, inert=True)
    io_threads_do_reads = setting(False, YES_NO, IMMUTABLE, hidden=True, inert=True)
    server_cpulist = setting(
        "", TEXT, IMMUTABLE, alias="server_cpulist", inert=True, since="7.4 valkey-8.0"
    )
    bio_cpulist = setting(
        "", TEXT, IMMUTABLE, alias="bio_cpulist", inert=True, since="7.4 valkey-8.0"
    )
    aof_rewrite_cpulist = setting(
        "", TEXT, IMMUTABLE, alias="aof_rewrite_cpulist", inert=True, since="7.4 valkey-8.0"
    )
    bgsave_cpulist = setting(
        "", TEXT, IMMUTABLE, alias="bgsave_cpulist", inert=True, since="7.4 valkey-8.0"
    )
    max_new_connections_per_cycle = setting(
        10, Integer(1, 1000), inert=True, since="7.4 valkey-8.0"
    )
    max_new_tls_connections_per_cycle = setting(
        1, Integer(1, 1000), inert=True, since="7.4 valkey-8.0"
    )
    always_show_logo = setting(False, YES_NO, IMMUTABLE, inert=True)
    proc_title_template = setting("{title} {listen-addr} {server-mode}", TEXT, inert=True)
    locale_collate = setting("", TEXT, inert=True, since="7.2")
    ignore_warnings = setting("", TEXT, inert=True)
    crash_log_enabled = setting(True, YES_NO, inert=True)
    crash_memcheck_enabled = setting(True, YES_NO, inert=True)
    use_exit_on_panic = setting(False, YES_NO, hidden=True, inert=True)
    watchdog_period = setting(0, SMALL_COUNT, hidden=True, inert=True)

    # How Redis lays out and transfers its files
    aof_use_rdb_preamble = setting(True, YES_NO, inert=True)
    aof_rewrite_incremental_fsync = setting(True, YES_NO, inert=True)
    aof_disable_auto_gc = setting(False, YES_NO, hidden=True, inert=True, since="7.0")
    no_appendfsync_on_rewrite = setting(False, YES_NO, inert=True)
    rdb_save_incremental_fsync = setting(True, YES_NO, inert=True)
    rdb_del_sync_files = setting(False, YES_NO, inert=True)
    sanitize_dump_payload = setting("no", Choice("no yes clients"), inert=True)
    loading_process_events_interval_bytes = setting(512 * 1024, Size(1024), hidden=True, inert=True)
    repl_diskless_sync = setting(True, YES_NO, inert=True)
    repl_diskless_sync_delay = setting(5, SMALL_COUNT, inert=True)
    repl_diskless_sync_max_replicas = setting(0, SMALL_COUNT, inert=True, since="7.0")
    repl_diskless_load = setting("disabled", Choice("disabled on-empty-db swapdb"), inert=True)
    dual_channel_replication_enabled = setting(False, YES_NO, inert=True, since="valkey-8.0")
    repl_rdb_channel = setting(True, YES_NO, hidden=True, inert=True)
    replica_full_sync_buffer_limit = setting(0, SIZE, inert=True, since="8.0")

    # The bus between the nodes of a Redis cluster
    cluster_port = setting(0, PORT, IMMUTABLE, inert=True, since="7.0")
    cluster_node_timeout = setting(15000, COUNT, inert=True)
    cluster_announce_bus_port = setting(0, PORT, inert=True)
    cluster_announce_human_nodename = setting("", TEXT, inert=True, since="7.2")
    cluster_allow_pubsubshard_when_down = setting(True, YES_NO, inert=True, since="7.0")
    cluster_allow_replica_migration = setting(True, YES_NO, inert=True)
    cluster_compatibility_sample_ratio = setting(0, Integer(0, 100), inert=True, since="8.0")
    cluster_link_sendbuf_limit = setting(0, Size(0, UINT64_MAX), inert=True, since="7.0")
    cluster_migration_barrier = setting(1, SMALL_COUNT, inert=True)
    cluster_require_full_coverage = setting(True, YES_NO, inert=True)
    cluster_replica_no_failover = setting(
        False, YES_NO, alias="cluster-slave-no-failover", inert=True
    )
    cluster_replica_validity_factor = setting(
        10, SMALL_COUNT, alias="cluster-slave-validity-factor", inert=True
    )

    def __init__(self) -> None:
        vars(self).update(_DEFAULTS)
        self.stores: list[list[bytes]] = []  # The words after each `store`.
        # Those that `file` had, before the command line or OS.ALTER changed any.
        self.stores_in_file: list[list[bytes]] = []
        self.users: list[list[bytes]] = []  # The words after each `user`.
        self.renamed_commands: dict[bytes, bytes] = {}  # In lower case; b"" removes the command.
        self.given: set[str] = set()  # Directives set explicitly, by their hyphenated names.
        self.file: str | None = None
        self.start_folder = ""  # Where the process stood when it read `file`.

    def copy(self) -> "Config":
        twin = Config.__new__(Config)
        twin.__dict__ = vars(self).copy()  # Several times as quick as filling a dict.
        twin.stores = self.stores.copy()
        twin.users = self.users.copy()
        twin.renamed_commands = self.renamed_commands.copy()
        twin.given = self.given.copy()
        return twin

    def asks_for_disk(self) -> bool:
        """Whether these settings expect anything to outlive the process."""
        if self.appendonly or self.save:
            return True
        # Redis's sample file says `appendonly no` and `appendfsync everysec`, and means nothing
        # by the second. Anyone else who says how to sync the log expects there to be one.
        is_deliberate = self.appendfsync == "always" or "appendonly" not in self.given
        return "appendfsync" in self.given and self.appendfsync != "no" and is_deliberate

    def show(self, directive: Directive) -> str:
        """A directive's value as CONFIG GET gives it."""
        # Clients of a cluster reach only database 0. The others exist so that any data loads.
        if directive.name == "databases" and self.cluster_enabled:
            return "1"
        return directive.kind.show(getattr(self, directive.attribute))


DIRECTIVES: Final = [value for value in vars(Config).values() if isinstance(value, Directive)]
BY_NAME: Final = {
    name: directive
    for directive in DIRECTIVES
    for name in (directive.name, directive.alias, directive.valkey_name)
    if name
}
_DEFAULTS: Final = {directive.attribute: directive.default for directive in DIRECTIVES}
