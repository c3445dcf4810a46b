"""The manifests against Kubernetes' schema, as its own Python client carries it."""

import copy
import os
import re

import yaml
from kubernetes import client
from product import ROOT, SimulatedCase

PLAIN_TYPES = {"str": str, "int": int, "bool": bool}


def validate(value, schema):
    """Raises an error for an unknown field, a wrong type or a missing required field."""
    if schema in PLAIN_TYPES:
        assert isinstance(value, PLAIN_TYPES[schema]), f"{value!r} is not {schema}"
        return value
    if inner := re.fullmatch(r"list\[(.*)\]", schema):
        assert isinstance(value, list), f"{value!r} is not a list"
        return [validate(item, inner[1]) for item in value]
    if inner := re.fullmatch(r"dict[(\[]str, (.*)[)\]]", schema):
        return {key: validate(item, inner[1]) for key, item in value.items()}
    model = getattr(client, schema)
    members = {field: member for member, field in model.attribute_map.items()}
    assert set(value) <= set(members), f"{schema} has no {set(value) - set(members)}"
    return model(**{members[key]: validate(item, model.openapi_types[members[key]]) for key, item in value.items()})


def manifest(name):
    with open(f"{ROOT}/packaging/kubernetes/{name}.yaml") as file:
        return list(yaml.safe_load_all(file))[-1]


class Manifests(SimulatedCase):
    def test_they_keep_to_the_schema(self):
        for name, schema in ("server", "V1DaemonSet"), ("client", "V1Job"), ("mesh", "V1Job"), ("watch", "V1DaemonSet"):
            self.assertEqual(f"V1{validate(manifest(name), schema).kind}", schema)
            wrong = copy.deepcopy(manifest(name))
            wrong["spec"]["template"]["spec"]["hostnetwork"] = True
            self.assertRaises(AssertionError, validate, wrong, schema)

    def test_the_mesh_jobs_parts_fit_together(self):
        with open(f"{ROOT}/packaging/kubernetes/mesh.yaml") as file:
            service, job = (validate(item, f"V1{item['kind']}") for item in yaml.safe_load_all(file))
        pod, name = job.spec.template.spec, job.metadata.name
        [container], [volume] = pod.containers, pod.volumes
        [mount], [apart] = container.volume_mounts, \
            pod.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution
        self.assertEqual({item.name: item.value for item in container.env},
                         {"WORLD_SIZE": str(job.spec.completions), "MASTER_ADDR": f"{name}-0.{service.metadata.name}"})
        self.assertEqual([job.spec.completion_mode, job.spec.parallelism, pod.subdomain, service.spec.cluster_ip],
                         ["Indexed", job.spec.completions, service.metadata.name, "None"])
        self.assertEqual([service.spec.selector, apart.label_selector.match_labels], 2 * [{"job-name": name}])
        self.assertEqual([mount.name, container.args[container.args.index("--key-file") + 1]],
                         [volume.name, f"{mount.mount_path}/key"])
        self.assertTrue(volume.secret.secret_name and pod.tolerations)

    def test_the_servers_arguments_start_a_server(self):
        arguments = manifest("server")["spec"]["template"]["spec"]["containers"][0]["args"]
        self.write("key", "what the Secret holds, at least 32 bytes")
        os.chmod(self.path("key"), 0o400)
        arguments[arguments.index("/etc/rdmabench/key")] = "key"
        self.assertIsNone(self.start([*arguments, "--bind", "127.0.0.1"]).until_it_says("listening").code)
