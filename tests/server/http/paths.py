"""The API's paths, and what several files of tests send to them."""

import socket
from urllib.parse import quote, urlsplit

STORES = "/api/v1/organizations/acme/environments/prod/stores"
TOKENS = f"{STORES}/default/partitions/Tokens"
TOKEN_PATH = "/accounts/api/v2/oauth2/token"


def key_path(key, partition=TOKENS):
    return f"{partition}/keys/{quote(key, safe='').replace('.', '%2E')}"


def text(value, **fields):
    return {"valueType": "STRING", "stringValue": value, **fields}


def bearer(http, user, password):
    body = {"client_id": user, "client_secret": password, "grant_type": "client_credentials"}
    token = http.post(TOKEN_PATH, json=body).raise_for_status().json()["access_token"]
    return {"Authorization": f"Bearer {token}"}


def raw_connection(url):
    address = urlsplit(url)
    return socket.create_connection((address.hostname, address.port), timeout=30)
