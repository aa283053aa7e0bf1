# shellcheck shell=bash disable=SC2034
# HGX B200 with RoCE. Its four InfiniBand ports only manage the NVSwitches.
model='NVIDIA B200' device_id=0x2901 gpu_count=8
facts='capability=100 generation=5 lanes=16 nvlinks=18 nvlink-speed=53125 watts=1000'
slot_lanes=16 uplink='32.0 16'
adapters 8 mlx5_ Ethernet 400
adapters 4 mlx5_ InfiniBand 100 management
