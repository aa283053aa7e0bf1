# shellcheck shell=bash disable=SC2034
# HGX H100 with InfiniBand, and a bonded Ethernet adapter for storage.
model='NVIDIA H100 80GB HBM3' device_id=0x2330 gpu_count=8
facts='capability=90 generation=5 lanes=16 nvlinks=18 nvlink-speed=26562 watts=700'
slot_lanes=16 uplink='32.0 16'
adapters 8 mlx5_ InfiniBand 400
adapters 1 mlx5_bond_ Ethernet 200
