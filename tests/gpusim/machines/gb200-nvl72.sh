# shellcheck shell=bash disable=SC2034
# A compute tray of a GB200 NVL72. All hosts are in one rack, unless --fault rack=N@HOST moves one.
model='NVIDIA GB200' device_id=0x2941 gpu_count=4
facts='capability=100 generation=4 lanes=16 wired-lanes=1 nvlinks=18 nvlink-speed=53125 watts=1200 rack=1'
adapters 4 mlx5_ InfiniBand 400
adapters 2 mlx5_ Ethernet 200
