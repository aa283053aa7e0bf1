# shellcheck shell=bash disable=SC2034
# One GH200. Its PCIe link carries no data, and Linux keeps page cache in the GPU's memory.
model='NVIDIA GH200 480GB' device_id=0x2342 gpu_count=1
facts='capability=90 generation=4 lanes=16 wired-lanes=1 nvlinks=18 nvlink-down=18 no-fabric watts=900 page-cache=60'
adapters 1 mlx5_ InfiniBand 400
