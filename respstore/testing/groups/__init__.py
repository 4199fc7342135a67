"""Several servers in one test: a cluster, or a primary and its replicas behind Sentinel."""
