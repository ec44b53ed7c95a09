"""What a model call cost, by the settings or by the prices bundled with genai-prices. Nothing is downloaded."""

from __future__ import annotations

from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from collector.messages.usage import Usage
from schemas.settings.collector import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

_HALF_HOUR = 1800 * 10**9  # prices change with the date, and some with the time of day
_MAX_NAME_CHARS = 256


class _Rates(NamedTuple):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


_Tariff: TypeAlias = tuple[tuple[int, _Rates], ...]  # rates for prompts of over so many tokens, longest first


class Prices:
    """The library's own calculation costs more than normalizing a span, so its rates are looked up once and kept."""

    def __init__(self, overrides: dict[str, Price]) -> None:
        self._overrides = overrides
        self._model = lru_cache(maxsize=1024)(_find_model)
        self._tariff = lru_cache(maxsize=8192)(self._find_tariff)

    def cost(self, model: str | None, provider: str | None, usage: Usage, time: int) -> float | None:
        sent, received, read, written = usage
        if not model or sent is None or received is None:
            return None
        provider = provider and provider[:_MAX_NAME_CHARS]
        for over, rates in self._tariff(model[:_MAX_NAME_CHARS], provider, time // _HALF_HOUR):
            if sent > over:
                fresh = (sent - read - written) * rates.input + received * rates.output
                return (fresh + read * rates.cache_read + written * rates.cache_write) / 1e6
        return None

    def _find_tariff(self, model: str, provider: str | None, period: int) -> _Tariff:
        patterns = sorted(self._overrides, key=lambda pattern: (pattern != model, -len(pattern)))
        if own := next((self._overrides[p] for p in patterns if fnmatchcase(model.lower(), p.lower())), None):
            return ((-1, _rates(own.input, own.output, own.cache_read, own.cache_write)),)
        known = self._model(model, provider)
        return _bundled(known, datetime.fromtimestamp(period * 1800, UTC)) if known else ()


def _rates(sent: float, received: float, read: float | None, written: float | None) -> _Rates:
    return _Rates(sent, received, sent if read is None else read, sent if written is None else written)


def _find_model(model: str, provider: str | None) -> ModelInfo | None:
    from genai_prices.data_snapshot import get_snapshot

    # The provider on a span is often a framework's name, and a gateway puts its own before the model's.
    name = model.lower()
    for reference, seller in ((name, provider), (name, None), (name.rpartition("/")[2], None)):
        try:
            return get_snapshot().find_provider_model(reference, None, seller, None)[1]
        except LookupError:
            continue
    return None


def _bundled(model: ModelInfo, moment: datetime) -> _Tariff:
    from genai_prices.types import TieredPrices

    prices = model.get_prices(moment)
    listed = (prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok)
    if listed[0] is None and listed[1] is None:
        return ()
    thresholds = {tier.start for price in listed if isinstance(price, TieredPrices) for tier in price.tiers}
    tariff = []
    for over in sorted({-1, *thresholds}, reverse=True):
        rates: list[float | None] = []
        for price in listed:
            if isinstance(price, TieredPrices):
                price = next((tier.price for tier in reversed(price.tiers) if tier.start <= over), price.base)
            rates.append(None if price is None else float(price))
        tariff.append((over, _rates(rates[0] or 0, rates[1] or 0, rates[2], rates[3])))
    return tuple(tariff)
