"""A Slurm of several nodes on one machine, from unpacked packages, for the tests and the benchmark.

Run it in a network namespace of its own. That needs an address besides 127.0.0.1, or Slurm resolves
none.
"""

import os

CONFIGURATION = """\
ClusterName=one-machine
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={socket}
PluginDir={plugins}
StateSaveLocation={home}/state
SlurmctldPidFile={home}/slurmctld.pid
SlurmctldLogFile={home}/slurmctld.log
SlurmdSpoolDir={home}/spool-%n
SlurmdPidFile={home}/%n.pid
SlurmdLogFile={home}/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
NodeName={names} NodeHostname={host} NodeAddr={addresses} Port=[7000-{last_port}] CPUs={cpus}
PartitionName=all Nodes=ALL Default=YES
"""


class SlurmCluster:
    """Writes the configuration, and gives the commands that start it under `environment`."""

    def __init__(self, packages, home, names, cpus):
        self.files = packages / "usr"
        self.home = home
        self.socket = home / "munge.socket"
        [plugins] = self.files.glob("lib/*/slurm-wlm")
        self.environment = {
            "LD_LIBRARY_PATH": f"{plugins}:{plugins.parent}",
            "SLURM_CONF": str(home / "slurm.conf"),
        }
        # The daemons tell what they are by their names, which installing would have given them.
        for name in "slurmctld", "slurmd", "slurmstepd":
            (home / name).symlink_to(self.files / f"sbin/{name}-wlm")
        (home / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=os.uname().nodename.partition(".")[0],
                home=home,
                socket=self.socket,
                plugins=plugins,
                names=",".join(names),
                addresses=",".join(["127.0.0.1"] * len(names)),
                last_port=7000 + len(names) - 1,
                cpus=cpus,
            )
        )

    def controller_commands(self):
        paths = [
            f"--{kind}-file={self.home}/munge.{kind}" for kind in ("key", "log", "pid", "seed")
        ]
        return [
            [self.files / "sbin/mungekey", f"--keyfile={self.home}/munge.key"],
            [self.files / "sbin/munged", "--force", f"--socket={self.socket}", *paths],
            [self.home / "slurmctld"],
        ]

    def node_command(self, name):
        return [
            self.home / "slurmd",
            "-N",
            name,
            "-d",
            self.home / "slurmstepd",
        ]

    def state_command(self, name):
        """It prints "idle" once the node is ready."""
        return [self.files / "bin/sinfo", "--noheader", "--format=%t", f"--nodes={name}"]
