# shellcheck shell=bash disable=SC2034
# DGX Spark. The GPU shares the CPU's memory, and NVML has no figures for it.
model='NVIDIA GB10' device_id=0x2e12 gpu_count=1
facts='capability=121 integrated lanes=16 wired-lanes=1 no-nvlink no-fabric'
adapter_lanes=4 # one cable shows as two adapters, each of which can feed half of it
adapters 2 rocep Ethernet 200
