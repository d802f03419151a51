"""Lists the fields of an Agones GameServer's spec and of a pod's, so that a misspelt one can be pointed out.

Each block names its fields. `field:Block` leads to a block or a list of them, and `field:*Block` to a map of them.
What lies under any other field is not described. Tests compare this with Agones's CRD and with the API server's pods.
"""

from functools import cache

_CONTAINER = """
    args command env:EnvVar envFrom:EnvSource image imagePullPolicy lifecycle:Lifecycle livenessProbe:Probe name
    ports:ContainerPort readinessProbe:Probe resizePolicy:ResizePolicy resources:Resources restartPolicy
    restartPolicyRules:RestartRule securityContext:ContainerSecurity startupProbe:Probe stdin stdinOnce
    terminationMessagePath terminationMessagePolicy tty volumeDevices:VolumeDevice volumeMounts:VolumeMount workingDir
"""
_SECURITY = """
    appArmorProfile:Profile runAsGroup runAsNonRoot runAsUser seLinuxOptions:SELinux seccompProfile:Profile
    windowsOptions:Windows
"""
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_BLOCKS = {
    "GameServer": """
        container counters:*Counter eviction:Eviction health:Health immutableReplicas lists:*List players:Players
        ports:Port scheduling sdkServer:SdkServer template:PodTemplate
    """,
    "Counter": "capacity count",
    "Eviction": "safe",
    "Health": "disabled failureThreshold initialDelaySeconds periodSeconds",
    "List": "capacity values",
    "Players": "initialCapacity",
    "Port": "container containerPort hostPort name portPolicy protocol range",
    "SdkServer": "grpcPort httpPort logLevel",
    "PodTemplate": "metadata:Metadata spec:Pod",
    "Metadata": """
        annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName generation
        labels managedFields name namespace ownerReferences resourceVersion selfLink uid
    """,
    "Pod": """
        activeDeadlineSeconds affinity:Affinity automountServiceAccountToken containers:Container dnsConfig:Dns
        dnsPolicy enableServiceLinks ephemeralContainers hostAliases:HostAlias hostIPC hostNetwork hostPID hostUsers
        hostname hostnameOverride imagePullSecrets:Name initContainers:Container nodeName nodeSelector os:Name overhead
        preemptionPolicy priority priorityClassName readinessGates:ReadinessGate resourceClaims:PodClaim
        resources:Resources restartPolicy runtimeClassName schedulerName schedulingGates:Name
        securityContext:PodSecurity serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain
        terminationGracePeriodSeconds tolerations:Toleration topologySpreadConstraints:Spread volumes:Volume workloadRef
    """,
    "Dns": "nameservers options:NameValue searches",
    "HostAlias": "hostnames ip",
    "Name": "name",
    "NameValue": "name value",
    "PodClaim": "name resourceClaimName resourceClaimTemplateName",
    "ReadinessGate": "conditionType",
    # Containers.
    "Container": _CONTAINER,
    "ContainerPort": "containerPort hostIP hostPort name protocol",
    "EnvVar": "name value valueFrom:ValueSource",
    "ValueSource": "configMapKeyRef:Key fieldRef:Field fileKeyRef:FileKey resourceFieldRef:Resource secretKeyRef:Key",
    "Key": "key name optional",
    "Field": "apiVersion fieldPath",
    "FileKey": "key optional path volumeName",
    "Resource": "containerName divisor resource",
    "EnvSource": "configMapRef:OptionalName prefix secretRef:OptionalName",
    "OptionalName": "name optional",
    "Lifecycle": "postStart:Hook preStop:Hook stopSignal",
    "Hook": "exec:Exec httpGet:HttpGet sleep:Sleep tcpSocket:TcpSocket",
    "Probe": """
        exec:Exec failureThreshold grpc:Grpc httpGet:HttpGet initialDelaySeconds periodSeconds successThreshold
        tcpSocket:TcpSocket terminationGracePeriodSeconds timeoutSeconds
    """,
    "Exec": "command",
    "Grpc": "port service",
    "HttpGet": "host httpHeaders:NameValue path port scheme",
    "Sleep": "seconds",
    "TcpSocket": "host port",
    "Resources": "claims:Claim limits requests",
    "Claim": "name request",
    "ResizePolicy": "resourceName restartPolicy",
    "RestartRule": "action exitCodes:ExitCodes",
    "ExitCodes": "operator values",
    # Security.
    "PodSecurity": f"""
        {_SECURITY} fsGroup fsGroupChangePolicy seLinuxChangePolicy supplementalGroups supplementalGroupsPolicy
        sysctls:NameValue
    """,
    "ContainerSecurity": f"""
        {_SECURITY} allowPrivilegeEscalation capabilities:Capabilities privileged procMount readOnlyRootFilesystem
    """,
    "Capabilities": "add drop",
    "Profile": "localhostProfile type",
    "SELinux": "level role type user",
    "Windows": "gmsaCredentialSpec gmsaCredentialSpecName hostProcess runAsUserName",
    # Placement.
    "Affinity": "nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity",
    "NodeAffinity": f"{_PREFERRED}:WeightedNodeTerm {_REQUIRED}:NodeTerms",
    "WeightedNodeTerm": "preference:NodeTerm weight",
    "NodeTerms": "nodeSelectorTerms:NodeTerm",
    "NodeTerm": "matchExpressions:Expression matchFields:Expression",
    "PodAffinity": f"{_PREFERRED}:WeightedPodTerm {_REQUIRED}:PodTerm",
    "WeightedPodTerm": "podAffinityTerm:PodTerm weight",
    "PodTerm": """
        labelSelector:Selector matchLabelKeys mismatchLabelKeys namespaceSelector:Selector namespaces topologyKey
    """,
    "Selector": "matchExpressions:Expression matchLabels",
    "Expression": "key operator values",
    "Spread": """
        labelSelector:Selector matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy topologyKey
        whenUnsatisfiable
    """,
    "Toleration": "effect key operator tolerationSeconds value",
    # Volumes. Only the common kinds are described further.
    "Volume": """
        awsElasticBlockStore azureDisk azureFile cephfs cinder configMap:ConfigMapVolume csi downwardAPI
        emptyDir:EmptyDir ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath:HostPath image
        iscsi name nfs persistentVolumeClaim:VolumeClaim photonPersistentDisk portworxVolume projected quobyte rbd
        scaleIO secret:SecretVolume storageos vsphereVolume
    """,
    "ConfigMapVolume": "defaultMode items:KeyToPath name optional",
    "SecretVolume": "defaultMode items:KeyToPath optional secretName",
    "KeyToPath": "key mode path",
    "EmptyDir": "medium sizeLimit",
    "HostPath": "path type",
    "VolumeClaim": "claimName readOnly",
    "VolumeDevice": "devicePath name",
    "VolumeMount": "mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr",
}


@cache
def fields_of(block: str) -> dict[str, str]:
    """Returns a block's fields, each with the block that it leads to, or with "" if it leads to none."""
    entries = (entry.partition(":") for entry in _BLOCKS[block].split())
    return {field: inner for field, _, inner in entries}
