"""A shop's API. It runs as several workers, and all that they share is kept in object stores."""

import asyncio
import logging
import os
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from decimal import Decimal

import httpx
from fastapi import FastAPI, HTTPException
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from respstore import AsyncObjectStore, Locked, ObjectStoreError

URL = os.environ["REDIS_URL"]
SYNC_INTERVAL_SECONDS = float(os.environ.get("SYNC_INTERVAL_SECONDS", "5"))

tokens = AsyncObjectStore(URL, "Tokens", persistent=True)
products = AsyncObjectStore(URL, "Product_Cache", persistent=False, max_entries=10_000)
sync_state = AsyncObjectStore(URL, "Sync_State", persistent=True)
seen = AsyncObjectStore(URL, "Seen", entry_ttl=timedelta(days=7))

upstream = httpx.AsyncClient(
    base_url=os.environ["UPSTREAM_URL"], headers={"X-Worker": str(os.getpid())}, timeout=30
)
log = logging.getLogger("shop")


class Product(BaseModel):
    id: int
    name: str
    price: Decimal


class Payment(BaseModel):
    id: str


# Token cache: one worker asks for a token, and all of them use it until shortly before it ends.


@tokens.cached(ttl=lambda grant: grant["expires_in"] - 60)
async def access_grant() -> dict:
    return (await upstream.post("/token")).raise_for_status().json()


async def call_upstream(method: str, path: str, **options) -> httpx.Response:
    async def attempt() -> httpx.Response:
        headers = {"Authorization": f"Bearer {(await access_grant())['access_token']}"}
        return await upstream.request(method, path, headers=headers, **options)

    response = await attempt()
    if response.status_code == 401:
        # The token was revoked before its time.
        await access_grant.invalidate()
        response = await attempt()
    return response


# Product cache: an answer is fresh for 30 seconds, and for a day more it stands in for a failure.


@products.cached(ttl=30, stale_for=timedelta(days=1))
async def find_product(product_id: int) -> Product | None:
    response = await call_upstream("GET", f"/products/{product_id}")
    # An unknown product is an answer. Were it raised, a withdrawn one would be served stale.
    if response.status_code == 404:
        return None
    return Product.model_validate(response.raise_for_status().json())


# Watermark sync: each order is invoiced, though timestamps tie and some orders commit late.


async def invoice_new_orders() -> None:
    # With `wait=0`, a worker that finds another's run under way gets `Locked` and skips its own.
    async with sync_state.watermark("orders", default=(0, 0), look_back=300, wait=0) as mark:
        until = (await call_upstream("GET", "/orders/newest")).raise_for_status().json()
        while orders := await orders_after(*mark.value, until):
            for order in orders:
                async with seen.once(f"order:{order['id']}") as first:
                    if first:
                        (await call_upstream("POST", f"/invoices/{order['id']}")).raise_for_status()
                mark.advance((order["updated_at"], order["id"]))
            await mark.commit()


async def orders_after(updated_at: int, order_id: int, until: int) -> list[dict]:
    query = {"updated_at": updated_at, "order_id": order_id, "until": until}
    return (await call_upstream("GET", "/orders", params=query)).raise_for_status().json()


async def keep_invoicing() -> None:
    while True:
        try:
            await invoice_new_orders()
        except Locked:
            pass
        except Exception as error:
            log.warning("The sync stopped, and will go on from its mark: %r", error)
        await asyncio.sleep(SYNC_INTERVAL_SECONDS)


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with upstream, tokens, products, sync_state, seen:
        invoicing = asyncio.create_task(keep_invoicing())
        yield
        invoicing.cancel()
        with suppress(asyncio.CancelledError):
            await invoicing


app = FastAPI(title="Shop", lifespan=lifespan)


@app.get("/products/{product_id}")
async def get_product(product_id: int) -> Product:
    product = await find_product(product_id)
    if product is None:
        raise HTTPException(404, "There is no such product.")
    return product


@app.delete("/products/{product_id}/cache", status_code=204)
async def forget_product(product_id: int) -> None:
    await find_product.invalidate(product_id)


# De-duplication: a payment provider may deliver a webhook many times, to any worker.


@app.post("/payments")
async def receive_payment(payment: Payment) -> dict:
    async with seen.once(f"payment:{payment.id}") as first:
        if first:
            (await call_upstream("POST", "/receipts", params={"id": payment.id})).raise_for_status()
    return {"first": first}


@app.get("/status")
async def status() -> dict:
    mark = await sync_state.read_watermark("orders", default=(0, 0))
    return {"worker": os.getpid(), "orders_mark": mark}


@app.exception_handler(ObjectStoreError)
@app.exception_handler(httpx.HTTPError)
async def ask_to_retry(request, error: Exception) -> JSONResponse:
    log.warning("%s failed: %r", request.url.path, error)
    return JSONResponse({"detail": "Try again later."}, 503)
