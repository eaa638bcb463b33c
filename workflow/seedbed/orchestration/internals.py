"""All that Seedbed reads of Snakemake beyond its declared interfaces.

tests/orchestration/test_internals.py tries each member on the installed Snakemake, and
pyproject.toml allows only the minor version that it was tried on.
"""

from pathlib import Path
from typing import Any

from snakemake.common.tbdstring import TBDString
from snakemake.io import flag
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from seedbed.orchestration import call


def recorded_as(path: str, name: str) -> str:
    """An input that Snakemake remembers by `name`, so that another path alone reruns nothing."""
    flagged: str = flag(path, "sourcecache_entry", name)
    return flagged


def retries_of(job: Any) -> int:
    return int(job.restart_times)


def retries_left(job: Any) -> int:
    return retries_of(job) + 1 - int(job.attempt)


class Workflow:
    """Make it while the Snakefile is parsed, as that is when Snakemake knows the module."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._modifier = workflow.modifier
        self._including = list(workflow.included_stack)
        # The workflow is told its executor only after the Snakefile has been parsed.
        options = workflow.resource_settings.nodes and not self.is_job and call.options()
        self.executor: str | None = (options.executor or "local") if options else None
        """The plugin's name. None in a job, without `--jobs`, and through the Python API."""

    def is_of(self, workflow: Any) -> bool:
        return workflow is self._workflow

    @property
    def is_job(self) -> bool:
        """Whether Snakemake has started this process to run one job, as on a cluster."""
        return not self._workflow.is_main_process

    @property
    def is_submitted_job(self) -> bool:
        return bool(self._workflow.remote_exec)

    @property
    def storage_provider(self) -> str | None:
        name: str | None = self._workflow.storage_settings.default_storage_provider
        return name

    @property
    def is_dry_run(self) -> bool:
        return bool(self._workflow.output_settings.dryrun)

    @property
    def uses_conda(self) -> bool:
        methods = self._workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def main_snakefile(self) -> Path:
        return Path(self._workflow.main_snakefile).resolve()

    @property
    def module_name(self) -> str | None:
        return None if self._modifier.is_main_snakefile() else str(self._modifier.namespace)

    @property
    def including_text(self) -> str:
        """Of the Snakefiles that led to the one being parsed."""
        files = (Path(file.get_path_or_uri(secret_free=True)) for file in self._including[:-1])
        return "\n".join(file.read_text(encoding="utf-8") for file in files if file.is_file())

    def locate(self, path: str | Path) -> Path:
        """Where a path that a rule names really lies, given the module's prefix."""
        return Path(self._modifier.path_modifier.replace_prefix(f"{path}/"))

    def has_rule_for(self, path: Path) -> bool:
        """Ask it in an input function, when all rules are known."""
        return any(rule.is_producer(str(path)) for rule in self._workflow.rules)

    @property
    def given_configfiles(self) -> list[Path]:
        """Those after `--configfile`."""
        return list(self._workflow.config_settings.configfiles)

    @property
    def declared_configfiles(self) -> list[Path]:
        """Those of `configfile:` directives."""
        files = map(Path, self._workflow.configfiles)
        return [file for file in files if file not in self.given_configfiles]

    @property
    def config_arguments(self) -> list[str]:
        """Each `KEY=VALUE` after `--config`, as it was typed."""
        return list(self._workflow.config_settings.config_args or [])

    def keep_configfiles_from_jobs(self) -> None:
        self._workflow.config_settings.configfiles = []

    @property
    def cluster_jobs(self) -> int | None:
        """How many jobs may be submitted at once; None if they run locally."""
        jobs: int | None = self._workflow.resource_settings.nodes
        plugin = self.executor and ExecutorPluginRegistry().get_plugin(self.executor)
        return None if plugin and plugin.common_settings.local_exec else jobs

    def default_resource(self, name: str, wildcards: Any, **job: Any) -> Any:
        """What `--default-resources` or a profile gives a job, which a rule's own would hide."""
        default = self._workflow.resource_settings._parsed_default_resources.get(name)
        value = default.evaluate(wildcards, async_run=self._workflow.async_run, **job).value
        # It depends on an input that is still to be made. Snakemake asks again when that exists.
        return None if isinstance(value, TBDString) else value

    def is_wanted(self, path: Path) -> bool:
        """Whether this call's targets include the file, or are made from it."""
        return any(str(path) in job.output for job in self._workflow.dag.jobs)

    @property
    def cores(self) -> int:
        return int(self._workflow.resource_settings.cores or 1)

    def limit_memory(self, default_mb: int) -> int:
        """The limit for all local jobs together, which becomes `default_mb` if none was given."""
        if self._workflow.global_resources.get("mem_mb").value is None:
            self._workflow.register_resource("mem_mb", default_mb)
        return int(self._workflow.global_resources["mem_mb"].value)
