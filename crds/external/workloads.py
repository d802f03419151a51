"""Models what the workloads of other controllers have in common. Each platform's module adds its own fields."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from pydantic import Field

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


class WorkloadTemplate(ExternalModel):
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
        labels = [f"{key}={value}" for key, value in self.match_labels.items()]
        return ",".join([*labels, *map(str, self.match_expressions)])


class WorkloadSpec(ExternalModel):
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
    # The versions that a manifest may have. All are of one group.
    API_VERSIONS: ClassVar[tuple[str, ...]]

    metadata: WorkloadMetadata
    status: WorkloadStatus | None = None


class PodWorkloadSpec(WorkloadSpec):
    selector: Selector = Field(default_factory=Selector)
    template: WorkloadTemplate = Field(default_factory=WorkloadTemplate)


class PodWorkloadModel(WorkloadModel):
    """Models a workload that has a selector and a pod template, as a Deployment does."""

    spec: PodWorkloadSpec


def ordinals(written: object) -> range:
    """Parses an entry of a list of reserved ordinals, as Kruise and OpenKruiseGame write it. Raises ValueError."""
    match = re.fullmatch(r"\s*([0-9]{1,10})\s*(?:-\s*([0-9]{1,10})\s*)?", str(written))
    if not match:
        raise ValueError('must be an ordinal, or a range such as "3-5"')
    return range(int(match[1]), int(match[2] or match[1]) + 1)
