"""Where toolchains keep their caches, and where people keep their credentials."""

import functools
import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from donewhen.system.sandbox import seatbelt

_CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".oci", ".docker/config.json", ".netrc", ".git-credentials"),
    *(".pypirc", ".pgpass", ".vault-token", ".password-store", ".gem/credentials", ".cargo/credentials"),
    *(".cargo/credentials.toml", ".terraform.d/credentials.tfrc.json", ".local/share/keyrings", ".config/gh"),
    *(".config/gcloud", ".config/glab-cli", ".config/git/credentials", ".config/op", ".cache/huggingface/token"),
)
_KEEPERS = (
    "AWS|AZURE|ARM|GOOGLE|GCP|GCLOUD|CLOUDSDK|OCI|DIGITALOCEAN|CLOUDFLARE|HCLOUD|LINODE|HEROKU|FLY|VERCEL|NETLIFY"
    "|KUBE|KUBERNETES|K8S|HELM|ARGOCD|NOMAD|CONSUL|VAULT|TFE|PULUMI|OP|DOCKER|DOCKERHUB"
    "|GH|GITHUB|GITLAB|GLAB|GITEA|FORGEJO|BITBUCKET|ACTIONS|CI_JOB|CI_REGISTRY|CI_DEPLOY"
    "|TWINE|PYPI|UV_PUBLISH|POETRY_PYPI|CARGO_REGISTRY|GEM_HOST|HF|HUGGING_FACE"
)
"""How the variables of clouds, clusters, forges and places to publish begin."""
_CREDENTIAL_VARIABLE = re.compile(
    rf"(?:{_KEEPERS})_(?:\w+_)?(?:TOKEN|SECRET|PASSWORD|CREDENTIALS|KEY|PAT)(?:_FILE|_PATH|_JSON|_CONTENT)?"
    r"|AWS_(?:ACCESS_KEY_ID|BEARER_TOKEN_\w+|CONTAINER_CREDENTIALS_\w+)|AZURE_\w*CONNECTION_STRING|\w+_KEYFILE_JSON"
    r"|(?:AZURE|ARM)_CLIENT_CERTIFICATE\w*|CLOUDSDK_AUTH_\w+|KUBE_?CONFIG\w*|DOCKER_AUTH_CONFIG|TF_TOKEN_\w+"
    r"|OP_SESSION_\w+|SSH_AUTH_SOCK|SSH_AGENT_PID|GPG_AGENT_INFO"
)
_MODEL_KEY = re.compile(r"(?:GOOGLE|AZURE)_(?:\w+_)?API_KEY")
"""These open a model and not the cloud, and any agent may log in with one."""
# Each variable names a cache, and is used only where it is set.
_MOVED_CACHES = (
    *("UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "PIP_CACHE_DIR", "POETRY_CACHE_DIR", "POETRY_VIRTUALENVS_PATH"),
    *("WORKON_HOME", "PYTHONPYCACHEPREFIX", "npm_config_cache", "NPM_CONFIG_CACHE", "YARN_CACHE_FOLDER"),
    *("COREPACK_HOME", "DENO_DIR", "GOCACHE", "GOMODCACHE", "GOTMPDIR", "CCACHE_DIR", "SCCACHE_DIR", "PRE_COMMIT_HOME"),
)


def home_of(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def credentials(env: Mapping[str, str]) -> list[Path]:
    return [home_of(env) / name for name in _CREDENTIALS]


def is_credential(variable: str) -> bool:
    return bool(_CREDENTIAL_VARIABLE.fullmatch(variable)) and not _MODEL_KEY.fullmatch(variable)


def caches(env: Mapping[str, str]) -> list[Path]:
    """Return the caches of the installed tools, and make those that are missing, since a confined tool could not.

    Where a tool keeps programs or settings beside its cache, as Cargo does, only the cache is listed.
    """
    home = home_of(env)

    def folder(variable: str, default: str) -> Path:
        return Path(env.get(variable, "").partition(":")[0] or home / default)

    data = folder("XDG_DATA_HOME", ".local/share")
    apps = home / "Library/Application Support" if sys.platform == "darwin" else data
    cargo = folder("CARGO_HOME", ".cargo")
    by_tool = {
        "uv": [data / "uv/python"],
        "pipenv": [data / "virtualenvs"],
        "hatch": [folder("HATCH_DATA_DIR", str(apps / "hatch")) / "env"],
        "conda": [home / ".conda/pkgs"],
        "npm": [home / ".npm"],
        "pnpm": [
            pnpm_home(env) / "store",
            pnpm_home(env) / ".tools",
            folder("XDG_STATE_HOME", ".local/state") / "pnpm",
        ],
        "yarn": [home / ".yarn/berry"],
        "bun": [home / ".bun/install/cache"],
        "cargo": [cargo / "registry", cargo / "git"],
        "go": [folder("GOPATH", "go") / "pkg"],
        "java": [home / ".m2/repository", home / ".m2/wrapper", folder("GRADLE_USER_HOME", ".gradle")],
        "dotnet": [home / ".nuget/packages", home / ".dotnet"],
    }
    if runtime := env.get("XDG_RUNTIME_DIR"):
        by_tool["just"] = [Path(runtime, "just")]  # for the script of a recipe with a shebang
    wanted = [folder("XDG_CACHE_HOME", ".cache"), *(Path(env[name]) for name in _MOVED_CACHES if env.get(name))]
    wanted += [path for tool, paths in by_tool.items() if _is_installed(tool, env.get("PATH")) for path in paths]
    make_folders(*(path for path in wanted if path.is_absolute()))
    # A tool that is not on PATH may still be run by its full path, or through another.
    others = [path for paths in by_tool.values() for path in paths]
    others += [cargo / ".package-cache", cargo / ".package-cache-mutate", home / "Library/Caches"]
    others += seatbelt.temporary_folders(home) if sys.platform == "darwin" else []
    return [path for path in dict.fromkeys((*wanted, *others)) if path.is_absolute() and os.path.exists(path)]


@functools.cache
def _is_installed(tool: str, path: str | None) -> bool:
    return bool(shutil.which(tool, path=path))


def pnpm_home(env: Mapping[str, str]) -> Path:
    if folder := env.get("PNPM_HOME"):
        return Path(folder)
    if folder := env.get("XDG_DATA_HOME"):
        return Path(folder, "pnpm")
    return home_of(env) / ("Library/pnpm" if sys.platform == "darwin" else ".local/share/pnpm")


def make_folders(*paths: Path) -> None:
    """Make those that are missing. Where that is not allowed, a command could not write there either."""
    for path in paths:
        try:
            os.makedirs(path)
        except OSError:
            continue
