"""hwloc topologies written for these tests."""

import itertools

CORES = 4  # in each of two packages; core c has the CPUs c and c + 8
CPUS = range(16)
DEFAULT = [[["gpu", "gpu", "nic", "nic"]], [["gpu", "down"], ["gpu", "nic"]]]


def mask(cpus):
    return f"0x{sum(1 << cpu for cpu in cpus):08x}"


def element(kind, index, cpus, nodes, inside="", more=""):
    sets = f'cpuset="{mask(cpus)}" complete_cpuset="{mask(cpus)}"'
    sets += f' nodeset="{mask(nodes)}" complete_nodeset="{mask(nodes)}"'
    return f'<object type="{kind}" os_index="{index}" {sets}{more}>\n{inside}</object>\n'


def device(kind, bus, slot, nics):
    code = "0302 [10de:2330]" if kind == "gpu" else "0207 [15b3:1021]"
    port = f'<info name="Port1State" value="{4 if kind == "nic" else 1}"/>'
    inside = (
        ""
        if kind == "gpu"
        else (f'<object type="OSDev" name="mlx5_{next(nics)}" osdev_type="3">{port}</object>\n')
    )
    return (
        f'<object type="PCIDev" pci_busid="0000:{bus:02x}:{slot:02x}.0"'
        f' pci_type="{code} [0000:0000] 00">\n{inside}</object>\n'
    )


def write_machine(path, packages=DEFAULT, allowed=CPUS):
    """Each package is a list of PCI bridges, and each bridge a list of gpu, nic or down."""
    buses, nics, inside = itertools.count(1), itertools.count(), ""
    for number, bridges in enumerate(packages):
        cores = range(number * CORES, (number + 1) * CORES)
        cpus = [cpu for core in cores for cpu in (core, core + 8)]
        parts = element("NUMANode", number, cpus, [number])
        for core in cores:
            threads = "".join(element("PU", cpu, [cpu], [number]) for cpu in (core, core + 8))
            parts += element("Core", core, [core, core + 8], [number], threads)
        for kinds, bus in zip(bridges, buses, strict=False):
            parts += '<object type="Bridge" bridge_type="0-1" depth="0"'
            parts += f' bridge_pci="0000:[{bus:02x}-{bus:02x}]">\n'
            parts += "".join(device(kind, bus, slot, nics) for slot, kind in enumerate(kinds))
            parts += "</object>\n"
        inside += element("Package", number, cpus, [number], parts)
    limits = f' allowed_cpuset="{mask(allowed)}" allowed_nodeset="{mask([0, 1])}"'
    machine = element("Machine", 0, CPUS, [0, 1], inside, limits)
    path.write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        f'<topology version="2.0">\n{machine}</topology>\n'
    )
    return path
