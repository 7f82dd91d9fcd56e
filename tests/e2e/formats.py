"""krerun's formats, written again from their specifications on OpenSSL and hashlib, so that the
tests check the programs against something other than themselves."""

import base64
import hashlib
import json
import os
import time
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

PAYLOAD_TYPE = "application/vnd.in-toto+json"


def sha256(data):
    return hashlib.sha256(data).digest()


def digest(data):
    return "sha256:" + sha256(data).hex()


def b64(data):
    return base64.b64encode(data).decode()


def compact(value):
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode()


def secret_in(key_file):
    return bytes.fromhex(Path(key_file).read_text().split()[3])


def signed_bytes(payload):
    return f"DSSEv1 {len(PAYLOAD_TYPE)} {PAYLOAD_TYPE} {len(payload)} ".encode() + payload


class Key:
    def __init__(self, key_file=None):
        seed = secret_in(key_file) if key_file else os.urandom(32)
        self.private = Ed25519PrivateKey.from_private_bytes(seed)
        self.public = self.private.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)

    def envelope(self, document):
        payload = compact(document)
        signature = {"keyid": self.public.hex(), "sig": b64(self.private.sign(signed_bytes(payload)))}
        return {"payload": b64(payload), "payloadType": PAYLOAD_TYPE, "signatures": [signature]}

    def statement(self, kind, subject_name, subject, network, **body):
        common = {"signer": self.public.hex(), "signedAt": int(time.time()), "network": network}
        return self.envelope({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": subject_name, "digest": {"sha256": subject.removeprefix("sha256:")}}],
            "predicateType": f"urn:krerun:{kind}:v1",
            "predicate": {**common, **body},
        })


def opened(envelope):
    """The envelope's statement, once its signature has verified."""
    payload = base64.b64decode(envelope["payload"])
    signature = envelope["signatures"][0]
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signature["keyid"]))
    key.verify(base64.b64decode(signature["sig"]), signed_bytes(payload))
    return json.loads(payload)


def statement_id(envelope):
    return digest(base64.b64decode(envelope["payload"]))


def kind_of(entry):
    return opened(json.loads(entry))["predicateType"].split(":")[2]


def merkle_root(hashes):
    if len(hashes) == 1:
        return hashes[0]
    split = 1 << (len(hashes) - 1).bit_length() - 1
    return sha256(b"\1" + merkle_root(hashes[:split]) + merkle_root(hashes[split:]))


def tile_files(folder, items, first_tile=0):
    for index in range(0, len(items), 256):
        part = items[index:index + 256]
        thousands, rest = divmod(first_tile + index // 256, 1000)
        prefix = f"x{thousands:03}/" if thousands else ""
        suffix = f".p/{len(part)}" if len(part) < 256 else ""
        yield f"tile/{folder}/{prefix}{rest:03}{suffix}", b"".join(part)


def log_files(entries, name, key):
    """The checkpoint and the tiles of a log with these entries, by path."""
    files = hash_files([sha256(b"\0" + entry) for entry in entries], name, key)
    return files | dict(tile_files("entries", [len(entry).to_bytes(2, "big") + entry for entry in entries]))


def hash_files(hashes, name, key):
    """The same without the entries, from their leaf hashes."""
    text = f"{name}\n{len(hashes)}\n{b64(merkle_root(hashes))}\n".encode()
    key_id = sha256(name.encode() + b"\n\1" + key.public)[:4]
    files = {"checkpoint": text + f"\n— {name} {b64(key_id + key.private.sign(text))}\n".encode()}
    level = 0
    while hashes:
        files.update(tile_files(level, hashes))
        hashes = [merkle_root(hashes[at:at + 256]) for at in range(0, len(hashes) - 255, 256)]
        level += 1
    return files


def read_entries(folder):
    entries = []
    for path in sorted(path for path in (Path(folder) / "tile/entries").rglob("*") if path.is_file()):
        data = path.read_bytes()
        while data:
            size = int.from_bytes(data[:2], "big")
            entries.append(data[2:2 + size])
            data = data[2 + size:]
    return entries
