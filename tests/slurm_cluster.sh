#!/usr/bin/env bash
# A real one-node SLURM with accounting, on loopback, for the tests. Needs root on Debian.
#   tests/slurm_cluster.sh start | stop
# The clients go to $ROOT/bin, which is not on PATH: Snakemake's plugin slows down every local call
# when it finds them without a controller.
set -euo pipefail

ROOT=/var/tmp/seedbed-slurm
PROGRAMS=/opt/seedbed-slurm
STATE=$ROOT/state
export SLURM_CONF=$STATE/slurm.conf

install() {
  [ -x $PROGRAMS/slurmctld ] && [ -x /usr/sbin/slurmd ] && [ -x /usr/sbin/mariadbd ] && return
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq
  apt-get install -qq --no-install-recommends slurmd slurmdbd munge mariadb-server libreadline8 > /dev/null
  # Unpacked, not installed, since installing them would put the clients on PATH.
  mkdir -p $PROGRAMS
  (cd $PROGRAMS && apt-get download -qq slurmctld slurm-client 2> /dev/null)
  for package in "$PROGRAMS"/*.deb; do dpkg --extract "$package" $PROGRAMS; done
  # The daemon goes by its name, and crashes under any other.
  ln -sf usr/sbin/slurmctld-wlm $PROGRAMS/slurmctld
}

configure() {
  mkdir -p $STATE/{controller,node,database} $ROOT/bin
  chmod 755 $ROOT $STATE
  # The plugin drops SLURM_CONF before it calls srun, so each client sets it again.
  for client in "$PROGRAMS"/usr/bin/*; do
    printf '#!/bin/sh\nSLURM_CONF=%s exec %s "$@"\n' $SLURM_CONF "$client" > "$ROOT/bin/${client##*/}"
  done
  chmod +x $ROOT/bin/*
  (umask 077 && head -c 1024 /dev/urandom > $STATE/munge.key)
  local host
  host=$(hostname -s)
  cat > $SLURM_CONF <<CONF
ClusterName=seedbed
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=16817
SlurmdPort=16818
SlurmUser=root
AuthInfo=socket=$STATE/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation=$STATE/controller
SlurmdSpoolDir=$STATE/node
SlurmctldPidFile=$STATE/slurmctld.pid
SlurmdPidFile=$STATE/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ReturnToService=2
AccountingStorageType=accounting_storage/slurmdbd
AccountingStoreFlags=job_comment
AccountingStorageHost=127.0.0.1
AccountingStoragePort=16819
AccountingStoragePass=$STATE/munge.socket
NodeName=$host NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000 Features=fast
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
PartitionName=short Nodes=ALL State=UP MaxTime=1
CONF
  (umask 077 && cat > $STATE/slurmdbd.conf) <<CONF
AuthInfo=socket=$STATE/munge.socket
CommunicationParameters=NoInAddrAny
DbdHost=$host
DbdAddr=127.0.0.1
DbdPort=16819
SlurmUser=root
PidFile=$STATE/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=13306
StorageUser=slurm
StoragePass=$PASSWORD
CONF
}

daemon() {
  local name=$1
  shift
  setsid "$@" > "$STATE/$name.log" 2>&1 < /dev/null &
  echo $! > "$STATE/$name.started"
}

await() {
  local deadline=$((SECONDS + 60))
  while [ $SECONDS -lt $deadline ]; do
    timeout 10 "$@" > /dev/null 2>&1 && return
    sleep 0.5
  done
  echo "gave up waiting for: $*" >&2
  tail -n 20 $STATE/*.log >&2
  exit 1
}

start() {
  install
  stop
  PASSWORD=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
  configure
  daemon munged /usr/sbin/munged --foreground --force --key-file $STATE/munge.key \
    --socket $STATE/munge.socket --pid-file $STATE/munged.pid --seed-file $STATE/munged.seed
  local database=(--no-defaults --user=root --datadir="$STATE/database")
  mariadb-install-db "${database[@]}" --skip-test-db > $STATE/database-setup.log
  daemon mariadbd /usr/sbin/mariadbd "${database[@]}" --bind-address=127.0.0.1 --port=13306 \
    --socket=$STATE/database.socket --skip-name-resolve
  await mariadb --no-defaults --socket=$STATE/database.socket \
    -e "GRANT ALL ON *.* TO slurm@'127.0.0.1' IDENTIFIED BY '$PASSWORD'"
  daemon slurmdbd /usr/sbin/slurmdbd -D
  await $ROOT/bin/sacctmgr list cluster
  daemon slurmctld $PROGRAMS/slurmctld -D
  daemon slurmd /usr/sbin/slurmd -D
  await sh -c "$ROOT/bin/sinfo -h -o %T | grep -x idle"
  await $ROOT/bin/sacctmgr -i add account lab
  await $ROOT/bin/sacctmgr -i add user root account=lab
  await $ROOT/bin/sacctmgr -i add qos brief MaxWall=1
  echo "SLURM is up; its clients are in $ROOT/bin"
}

stop() {
  for name in slurmd slurmctld slurmdbd mariadbd munged; do
    [ -f $STATE/$name.started ] || continue
    local pid
    pid=$(cat $STATE/$name.started)
    # The id may be from before a reboot.
    grep -qs "^$name" "/proc/$pid/comm" || continue
    kill "$pid"
    timeout 10 tail --pid "$pid" -s 0.1 -f /dev/null || kill -9 "$pid" 2> /dev/null || true
  done
  rm -rf $ROOT
}

case ${1:-} in
  start | stop) "$1" ;;
  *) echo "usage: $0 start | stop" >&2 && exit 2 ;;
esac
