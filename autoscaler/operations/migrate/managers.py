"""Recognises the operators and deploy tools that manage an object, by the marks that they leave on it."""

from collections.abc import Iterator
from typing import Any

from autoscaler.platforms.templates import part

_INSTANCE = "app.kubernetes.io/instance"
_MANAGED_BY = "app.kubernetes.io/managed-by"
_APPLY_SET = "applyset.kubernetes.io/part-of"
_ARGO_ID = "argocd.argoproj.io/tracking-id"
_ARGO_LABEL = "argocd.argoproj.io/instance"
_HELM_RELEASE = "meta.helm.sh/release-name"
_FLUX_KINDS = {"kustomize.toolkit.fluxcd.io": "Kustomization", "helm.toolkit.fluxcd.io": "HelmRelease"}

# The labels and annotations by which a tool claims an object. Argo CD, where it tracks by label, and kubectl's apply
# sets prune any object that has their label and is not in their source. Helm and Flux prune from lists of their own, so
# there a copy only names a false owner. Settings such as `Prune=false` claim nothing, and are not listed.
TRACKING = frozenset(
    {_INSTANCE, _MANAGED_BY, _APPLY_SET, _ARGO_ID, _ARGO_LABEL, "argocd.argoproj.io/installation-id"}
    | {_HELM_RELEASE, "meta.helm.sh/release-namespace", "helm.sh/chart"}
    | {f"{group}/{key}" for group in _FLUX_KINDS for key in ("name", "namespace")}
)


def managers(metadata: dict[str, Any]) -> list[str]:
    """Names whatever owns or deploys the object with this metadata, as far as its marks tell."""
    references = metadata.get("ownerReferences")
    owners = [
        f"its owner {part(owner, 'kind')} {part(owner, 'name')}"
        for owner in (references if isinstance(references, list) else ())
        if part(owner, "kind") and part(owner, "name")
    ]
    marks = (metadata.get("labels") or {}) | (metadata.get("annotations") or {})
    found = [*owners, *_tools(marks)]
    if found:
        return found
    # Many programs set these two, so they count only where nothing surer does.
    if program := marks.get(_MANAGED_BY):
        return [str(program)]
    return [f"whatever set its label {_INSTANCE}, as Argo CD may"] if marks.get(_INSTANCE) else []


def _tools(marks: dict[str, Any]) -> Iterator[str]:
    if application := marks.get(_ARGO_ID) or marks.get(_ARGO_LABEL):
        yield f"the Argo CD application {str(application).partition(':')[0]}"
    for group, kind in _FLUX_KINDS.items():
        if name := marks.get(f"{group}/name"):
            yield f"the Flux {kind} {name}"
    if release := marks.get(_HELM_RELEASE):
        yield f"the Helm release {release}"
    if marks.get(_APPLY_SET):
        yield "a kubectl apply set"
