"""Write models.json from two public catalogs, both under the MIT licence.

LiteLLM gives windows, output limits, capabilities, prices and retirement dates.
Pydantic's genai-prices often has a new Claude model first. Such a model takes its
window and prices from there, and the rest from the newest of its family in LiteLLM.

Run it with `go generate ./runners/internal/provider/catalog`. It needs pip.
"""

import importlib
import json
import re
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path
from typing import TypedDict, cast

PROVIDERS = ("anthropic", "openai", "gemini", "deepseek", "openrouter")
# The example of a provider is the newest model of this family that has no retirement date.
EXAMPLE_FAMILIES = {
    "anthropic": r"anthropic/claude-sonnet-[\d-]+",
    "openai": r"openai/gpt-[\d.]+-sol",
    "gemini": r"gemini/gemini-[\d.]+-flash",
    "deepseek": r"deepseek/deepseek-v\d+-pro",
}
LITELLM_PRICES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
CLAUDE = re.compile(r"(anthropic/claude-[a-z]+)-\d+(-\d)?")

Source = dict[str, object]


class Tier(TypedDict):
    above: int
    prices: dict[str, float]


class Entry(TypedDict, total=False):
    window: int
    max_output: int
    prices: dict[str, float]
    long: Tier
    thinking: str
    efforts: list[str]
    vision: bool
    pdf: bool
    retires: str


def litellm_prices(source: Source, suffix: str = "") -> dict[str, float]:
    """Return dollars for a million tokens."""
    return {
        name: round(cast(float, source[key + suffix]) * 1e6, 6)
        for name, key in LITELLM_PRICES.items()
        if key + suffix in source
    }


def efforts(provider: str, source: Source) -> list[str]:
    if provider == "anthropic" and not source.get("supports_output_config"):
        return []
    if provider == "deepseek":  # LiteLLM lists none. These are from the AI SDK's provider for DeepSeek.
        return ["low", "high", "max"]
    usual = {"low": True, "medium": True, "high": True, "xhigh": False, "max": False}
    return [level for level, default in usual.items() if source.get(f"supports_{level}_reasoning_effort", default)]


def entry_of(provider: str, source: Source) -> Entry:
    entry = Entry(
        window=cast(int, source["max_input_tokens"]),
        max_output=cast(int, source["max_output_tokens"]),
        prices=litellm_prices(source),
        vision=bool(source.get("supports_vision")),
        pdf=bool(source.get("supports_pdf_input")),
    )
    prices = entry["prices"]
    if 0 < prices.get("cache_write", 0) < prices["input"]:  # It is for storage, on top of the input.
        prices["cache_write"] = round(prices["cache_write"] + prices["input"], 6)
    for key in source:
        if tier := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key):
            if "long" in entry:
                sys.exit(f"{source} has more than two tiers of prices: add that to events.Profile")
            entry["long"] = Tier(above=int(tier[2]) * 1000, prices=litellm_prices(source, tier[1]))
    if source.get("supports_reasoning"):
        takes_budget = provider == "anthropic" and not source.get("supports_adaptive_thinking")
        entry["thinking"] = "budget" if takes_budget else "adaptive"
        entry["efforts"] = efforts(provider, source)
    if "deprecation_date" in source:
        entry["retires"] = str(source["deprecation_date"])
    return entry


def from_litellm(packages: Path) -> dict[str, Entry]:
    file = packages / "litellm" / "model_prices_and_context_window_backup.json"
    sources: dict[str, Source] = json.loads(file.read_text(encoding="utf-8"))
    needed = ("supports_function_calling", "max_input_tokens", "max_output_tokens", "input_cost_per_token")
    models = {}
    for name, source in sources.items():
        provider = str(source.get("litellm_provider"))
        converses = source.get("mode") in ("chat", "responses") and not re.search(r"^ft:|audio|tts", name)
        if provider in PROVIDERS and converses and all(source.get(key) for key in needed):
            models[f"{provider}/{name.removeprefix(provider + '/')}"] = entry_of(provider, source)
    return models


def version(ref: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", ref)]


def add_newer_claude(models: dict[str, Entry], packages: Path) -> None:
    sys.path.insert(0, str(packages))
    providers = importlib.import_module("genai_prices.data").providers
    for model in next(provider for provider in providers if provider.id == "anthropic").models:
        ref = f"anthropic/{model.id}"
        named = CLAUDE.fullmatch(ref)
        family = [other for other in models if named and CLAUDE.fullmatch(other) and other.startswith(named[1])]
        if not family or version(ref) <= version(newest := max(family, key=version)):
            continue
        entry = models[newest].copy()
        entry.pop("retires", None)
        entry.pop("long", None)
        entry["window"] = model.context_window
        # A tiered price is no number, so it stops the script here and is not taken for a flat one.
        entry["prices"] = {name: float(getattr(model.prices, f"{name}_mtok")) for name in LITELLM_PRICES}
        models[ref] = entry


def main() -> None:
    with tempfile.TemporaryDirectory() as packages:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", packages]
        subprocess.run([*install, "--no-deps", "litellm"], check=True)
        subprocess.run([*install, "genai-prices"], check=True)
        models = from_litellm(Path(packages))
        add_newer_claude(models, Path(packages))
        installed = distributions(path=[packages])
        sources = sorted(f"{d.name} {d.version}" for d in installed if d.name in ("litellm", "genai-prices"))
    examples = {
        provider: max((ref for ref in models if re.fullmatch(family, ref) and "retires" not in models[ref]), key=version)
        for provider, family in EXAMPLE_FAMILIES.items()
    }
    rows = ",\n".join(f"{json.dumps(ref)}: {json.dumps(models[ref])}" for ref in sorted(models))
    text = f'{{"sources": {json.dumps(sources)},\n"examples": {json.dumps(examples)},\n"models": {{\n{rows}\n}}}}\n'
    Path(__file__).with_name("models.json").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
