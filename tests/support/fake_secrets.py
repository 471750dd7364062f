"""Secrets that look real and are not. They are made here so that no scanner finds them in us."""

import base64
import random
import string
import textwrap

BASE62 = string.ascii_letters + string.digits


def noise(length, seed=1, alphabet=BASE62):
    return "".join(random.Random(seed).choices(alphabet, k=length))


def github_token(seed=1):
    return "ghp" + "_" + noise(36, seed)


def key_body(seed=1, size=400):
    return textwrap.wrap(base64.b64encode(random.Random(seed).randbytes(size)).decode(), 64)


def private_key(body):
    label = "RSA PRIVATE" + " KEY"
    return [f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]
