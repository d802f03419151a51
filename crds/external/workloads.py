"""Models what sizing needs of the workloads that another controller runs: Kubernetes's, Kruise's and Carrier's."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from crds.base import INT32_MAX, ExternalModel, Metadata
from crds.parsing.usage_annotations import usage_faults


class _Owner(ExternalModel):
    kind: str = ""
    name: str = ""
    controller: bool = False


class WorkloadMetadata(Metadata):
    owner_references: list[_Owner] = Field(default_factory=list)


class _TemplateMetadata(ExternalModel):
    annotations: dict[str, Any] = Field(default_factory=dict)

    def cautions(self) -> Iterator[tuple[str, str]]:
        return (("annotations", message) for message in usage_faults(self.annotations))


class _Template(ExternalModel):
    metadata: _TemplateMetadata = Field(default_factory=_TemplateMetadata)


class _Requirement(ExternalModel):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = Field(default_factory=list)

    def __str__(self) -> str:
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class Selector(ExternalModel):
    match_labels: dict[str, str] = Field(default_factory=dict)
    match_expressions: list[_Requirement] = Field(default_factory=list)

    def __str__(self) -> str:
        """Formats the selector as the labelSelector of a request."""
        return ",".join([*(f"{k}={v}" for k, v in self.match_labels.items()), *map(str, self.match_expressions)])


class _Spec(ExternalModel):
    replicas: int | None = Field(None, ge=0, le=INT32_MAX)


class _Condition(ExternalModel):
    type: str = ""
    status: str = ""


class WorkloadStatus(ExternalModel):
    observed_generation: int = 0
    replicas: int = 0
    current_replicas: int = 0
    updated_replicas: int = 0
    # Of a CloneSet: its name, and the hash of its template.
    update_revision: str = ""
    conditions: list[_Condition] = Field(default_factory=list)


class WorkloadModel(ExternalModel):
    KIND: ClassVar[str]
    # The first is the one that we ask for.
    API_VERSIONS: ClassVar[tuple[str, ...]]

    metadata: WorkloadMetadata
    status: WorkloadStatus | None = None


class _PodsSpec(_Spec):
    selector: Selector = Field(default_factory=Selector)
    template: _Template = Field(default_factory=_Template)


class Deployment(WorkloadModel):
    KIND = "Deployment"
    API_VERSIONS = ("apps/v1",)
    spec: _PodsSpec


class _CloneSetScaling(ExternalModel):
    pods_to_delete: list[str] = Field(default_factory=list)
    exclude_preparing_delete: bool = False


class _CloneSetSpec(_PodsSpec):
    scale_strategy: _CloneSetScaling = Field(default_factory=_CloneSetScaling)


class CloneSet(WorkloadModel):
    KIND = "CloneSet"
    API_VERSIONS = ("apps.kruise.io/v1alpha1", "apps.kruise.io/v1beta1")
    spec: _CloneSetSpec


def ordinals(written: object) -> range:
    """Parses an entry of reserveGameServerIds into a range of ordinals. Raises ValueError."""
    match = re.fullmatch(r"\s*([0-9]{1,10})\s*(?:-\s*([0-9]{1,10})\s*)?", str(written))
    if not match:
        raise ValueError('must be an ordinal, or a range such as "3-5"')
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _is_ordinals(written: object) -> object:
    ordinals(written)
    return written


class _KruiseScaling(ExternalModel):
    scale_down_strategy_type: str = "General"


class _QualityAction(ExternalModel):
    ops_state: str = ""


class ServiceQuality(ExternalModel):
    name: str = ""
    service_quality_action: list[_QualityAction] = Field(default_factory=list)


class _KruiseSetSpec(_Spec):
    service_qualities: list[ServiceQuality] = Field(default_factory=list)
    game_server_template: _Template = Field(default_factory=_Template)
    reserve_game_server_ids: list[Annotated[Any, AfterValidator(_is_ordinals)]] = Field(default_factory=list)
    scale_strategy: _KruiseScaling = Field(default_factory=_KruiseScaling)


class KruiseGameSet(WorkloadModel):
    KIND = "GameServerSet"
    API_VERSIONS = ("game.kruise.io/v1alpha1",)
    spec: _KruiseSetSpec


class _CarrierSpec(_Spec):
    template: _Template = Field(default_factory=_Template)
    scheduling: str = ""
    exclude_constraints: bool = False


class Squad(WorkloadModel):
    KIND = "Squad"
    API_VERSIONS = ("carrier.ocgi.dev/v1alpha1",)
    spec: _CarrierSpec


class CarrierSet(Squad):
    KIND = "GameServerSet"
