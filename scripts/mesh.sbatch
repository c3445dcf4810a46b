#!/bin/bash
# Tests every pair of an allocation's nodes, and draws the result. Arguments go to rdmabench mesh.
#
#   sbatch --nodes 16 mesh.sbatch
#   sbatch --nodes 16 --ntasks-per-node 8 mesh.sbatch lat     a rank for each of eight ports
#
# At a second for each path, N ranks need 2.2 x N seconds and a little more: raise --time past 700 ranks.
#SBATCH --job-name rdmabench-mesh
#SBATCH --ntasks-per-node 1
#SBATCH --exclusive
#SBATCH --no-kill
#SBATCH --time 30
#SBATCH --output mesh-%j.log

rdmabench=${RDMABENCH:-rdmabench}
name=mesh-$SLURM_JOB_ID

# Unbound, each rank takes cores near its port. A rank that dies is named, and the others go on.
srun --mpi=none --cpu-bind=none --kill-on-bad-exit=0 "$rdmabench" mesh "$@" --csv "$name.csv"
status=$?
[[ ! -s $name.csv ]] || "$rdmabench" report "$name.csv" --html "$name.html"
exit "$status"
