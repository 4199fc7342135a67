"""A stand-in for the system behind the shop. It counts what it is asked, and fails on request."""

import asyncio
import secrets
import time
from collections import Counter
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request

PAGE_SIZE = 10

app = FastAPI(title="Upstream")
app.state.mode = "working"
valid_tokens: set[str] = set()
orders: list[tuple[int, int]] = []
calls = {kind: Counter() for kind in ("tokens", "products", "invoices", "receipts")}
# The process of each worker whose POST is hanging, by the path that it asked for.
hanging: dict[str, int] = {}


async def misbehave(request: Request, x_worker: Annotated[int, Header()] = 0) -> None:
    if app.state.mode == "hanging" and request.method == "POST":
        hanging[request.url.path] = x_worker
        while app.state.mode == "hanging":
            await asyncio.sleep(0.01)
        hanging.pop(request.url.path, None)
        raise HTTPException(504)
    if app.state.mode == "failing":
        raise HTTPException(500)


async def check_token(authorization: Annotated[str, Header()] = "") -> None:
    if authorization.removeprefix("Bearer ") not in valid_tokens:
        raise HTTPException(401)


@app.post("/token", dependencies=[Depends(misbehave)])
async def issue_token() -> dict:
    calls["tokens"]["issued"] += 1
    token = secrets.token_hex()
    valid_tokens.add(token)
    return {"access_token": token, "expires_in": 3600}


api = APIRouter(dependencies=[Depends(misbehave), Depends(check_token)])


@api.get("/products/{product_id}")
async def product(product_id: int) -> dict:
    calls["products"][product_id] += 1
    await asyncio.sleep(0.3)
    if product_id > 100:
        raise HTTPException(404)
    return {"id": product_id, "name": f"Kettle {product_id}", "price": "19.90"}


@api.get("/orders/newest")
async def newest_order_time() -> int:
    return max(orders, default=(0, 0))[0]


@api.get("/orders")
async def orders_after(updated_at: int, order_id: int, until: int) -> list[dict]:
    found = sorted(each for each in orders if each > (updated_at, order_id) and each[0] <= until)
    return [{"updated_at": stamp, "id": number} for stamp, number in found[:PAGE_SIZE]]


@api.post("/invoices/{order_id}")
async def invoice(order_id: int) -> None:
    calls["invoices"][order_id] += 1


@api.post("/receipts")
async def receipt(id: str) -> None:
    calls["receipts"][id] += 1


app.include_router(api)


# These are for whoever tries the example.


@app.get("/calls")
async def show_calls() -> dict:
    return calls | {"hanging": hanging}


@app.post("/mode/{mode}")
async def set_mode(mode: Literal["working", "failing", "hanging"]) -> None:
    app.state.mode = mode


@app.post("/new-orders")
async def place_orders(count: int = 25, seconds_late: int = 0) -> None:
    """They all get one timestamp, which is in the past if their transaction was slow."""
    stamp = int(time.time()) - seconds_late
    orders.extend([(stamp, len(orders) + number + 1) for number in range(count)])


@app.post("/revoke-tokens")
async def revoke_tokens() -> None:
    valid_tokens.clear()
