"""A model version, and its one-file form: safetensors holding weights, JSON and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from importlib.resources import files
from typing import Any, TypeVar

import safetensors.torch
import torch
from torch import Tensor

from nulog_model.anomalies.head import AnomalyHead
from nulog_model.errors import ModelError
from nulog_model.network.features import Featurizer
from nulog_model.network.judge import Judge
from nulog_model.network.transformer import Architecture, Network
from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.templates.pattern import Slot
from nulog_model.text.tokenizer import TOKENIZER_VERSION

# 2 adds the header layouts of single services, and the ids of erased templates.
FORMAT = 2
BASE_MODEL = "base.safetensors"
_HEAD = "anomaly_head."
_Kind = TypeVar("_Kind")

# Each service's header layouts. Under the empty name are those of all other services.
Layouts = Mapping[str, tuple[tuple[str, ...], ...]]


@dataclass(frozen=True)
class Bundle:
    """Everything that a template depends on besides the line. Never changed once made."""

    judge: Judge
    catalog: Catalog
    pins: tuple[str, ...] = ()
    # Header layouts. They are learned and applied before the model, which only keeps them.
    layouts: Layouts = field(default_factory=dict)
    anomaly_head: AnomalyHead | None = None
    # The version of the tokeniser that the catalog was learned with.
    tokenizer: int = TOKENIZER_VERSION

    @cached_property
    def version(self) -> str:
        return _checksum(self._tensors()).hex()[:8]

    def to_bytes(self) -> bytes:
        tensors = self._tensors()
        return safetensors.torch.save({**tensors, "checksum": _as_tensor(_checksum(tensors))})

    @classmethod
    def from_bytes(cls, data: bytes, device: torch.device) -> "Bundle":
        """Raises `ModelError` for anything but a whole bundle of a format that we know."""
        try:
            tensors = safetensors.torch.load(data)
            whole = _as_bytes(tensors.pop("checksum")) == _checksum(tensors)
        except (safetensors.SafetensorError, KeyError):
            raise ModelError("it is not a NuLog model, or it is cut short") from None
        if not whole:
            raise ModelError("it is damaged: its checksum does not match")
        try:
            manifest = json.loads(_as_bytes(tensors.pop("manifest")))
            if manifest["format"] > FORMAT or manifest["tokenizer"] > TOKENIZER_VERSION:
                raise ModelError("it was made by a newer release: upgrade nulog-stream")
            return cls._assemble(manifest, tensors, device)
        except (
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            RuntimeError,
            ArithmeticError,
        ) as error:
            raise ModelError(f"its manifest is not one that we can read: {error!r}") from None

    @classmethod
    def _assemble(
        cls, manifest: dict[str, Any], tensors: dict[str, Tensor], device: torch.device
    ) -> "Bundle":
        _all(list(manifest["architecture"].values()), int)
        architecture = Architecture(**manifest["architecture"])
        # Building the network could otherwise take all memory.
        if architecture.layers > len(tensors) or architecture.width % architecture.heads:
            raise ValueError("its layers or heads do not fit its weights")
        has_head = any(name.startswith(_HEAD) for name in tensors)
        with torch.random.fork_rng(devices=[]):
            network = Network(architecture)
            head = AnomalyHead(architecture.width).to(device) if has_head else None
        if head is not None:
            head.load_state_dict({name: tensors.pop(_HEAD + name) for name in head.state_dict()})
        network.load_state_dict(tensors)
        featurizer = Featurizer(
            _all(manifest["lexicon"], str), architecture.buckets, architecture.classes
        )
        if (
            featurizer.embeddings(len(featurizer.lexicon), architecture.buckets)
            != architecture.embeddings
        ):
            raise ValueError("its lexicon does not fit its weights")
        entries = map(_read_entry, manifest["templates"])
        key = bytes.fromhex(manifest["key"])
        catalog = Catalog(
            entries,
            key,
            _typed(manifest["generation"], int),
            float(manifest["usual_surprise"]),
            manifest.get("erased", {}),
        )
        stored = {"": manifest["layouts"], **manifest.get("service_layouts", {})}
        layouts = {
            service: tuple(_all(layout, str) for layout in own) for service, own in stored.items()
        }
        judge = Judge(network.to(device), featurizer)
        return cls(
            judge, catalog, _all(manifest["pins"], str), layouts, head, manifest["tokenizer"]
        )

    @classmethod
    def base(cls, device: torch.device) -> "Bundle":
        """The pre-trained model that ships in the package."""
        stored = cls.from_bytes((files("nulog_model") / BASE_MODEL).read_bytes(), device)
        # It has no catalog, and its network is never asked about what a grammar covers.
        return replace(stored, tokenizer=TOKENIZER_VERSION)

    def _tensors(self) -> dict[str, Tensor]:
        network = self.judge.network
        by_service = {service: own for service, own in sorted(self.layouts.items()) if service}
        added = {"service_layouts": by_service, "erased": self.catalog.erased}
        added = {name: part for name, part in added.items() if part}
        manifest = {
            # The oldest format that holds it all, so that a stored bundle keeps its version.
            "format": FORMAT if added else 1,
            "tokenizer": self.tokenizer,
            "architecture": asdict(network.architecture),
            "lexicon": self.judge.featurizer.lexicon,
            "key": self.catalog.key.hex(),
            "generation": self.catalog.generation,
            "usual_surprise": self.catalog.usual_surprise,
            "templates": [_write_entry(entry) for entry in self.catalog.entries],
            "pins": self.pins,
            "layouts": self.layouts.get("", ()),
            **added,
        }
        head = self.anomaly_head.state_dict(prefix=_HEAD) if self.anomaly_head else {}
        weights = {
            name: tensor.half().cpu() for name, tensor in (network.state_dict() | head).items()
        }
        return {**weights, "manifest": _as_tensor(json.dumps(manifest).encode())}


def _write_entry(entry: Entry) -> dict[str, Any]:
    return {
        "pattern": [
            [part.spaced, part.optional, sorted(part.known), part.open_to]
            if isinstance(part, Slot)
            else part
            for part in entry.pattern
        ],
        "last_seen": entry.last_seen,
        "param_types": entry.param_types,
        "replaced_by": entry.replaced_by,
        "novelty": entry.novelty,
    }


def _read_entry(stored: dict[str, Any]) -> Entry:
    pattern = tuple(
        part if isinstance(part, str) else _read_slot(*part) for part in stored["pattern"]
    )
    types, successor = _all(stored["param_types"], str), stored["replaced_by"]
    last_seen, novelty = _typed(stored["last_seen"], int), float(stored["novelty"])
    return Entry(pattern, last_seen, types, successor and _typed(successor, str), novelty)


def _read_slot(spaced: bool, optional: bool, known: list[int], open_to: int) -> Slot:
    spaced, optional = _all([spaced, optional], bool)
    return Slot(spaced, optional, frozenset(_all(known, int)), _typed(open_to, int))


def _typed(value: object, kind: type[_Kind]) -> _Kind:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}")
    return value


def _all(values: object, kind: type[_Kind]) -> tuple[_Kind, ...]:
    return tuple(_typed(value, kind) for value in _typed(values, list))


def _checksum(tensors: dict[str, Tensor]) -> bytes:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(_as_bytes(tensor))
    return digest.digest()


def _as_tensor(data: bytes) -> Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.uint8)


def _as_bytes(tensor: Tensor) -> bytes:
    return tensor.flatten().view(torch.uint8).numpy().tobytes()
