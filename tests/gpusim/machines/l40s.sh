# shellcheck shell=bash disable=SC2034
# A server with four L40S cards, and one Ethernet adapter that could do RDMA.
model='NVIDIA L40S' device_id=0x26b9 gpu_count=4
facts='capability=89 generation=4 lanes=16 no-nvlink no-fabric no-persistence watts=350'
slot_lanes=16
adapters 1 mlx5_ Ethernet 100
