<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0xf" complete_cpuset="0xf" nodeset="0x3" complete_nodeset="0x3" allowed_cpuset="0xf" allowed_nodeset="0x3">
    <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1">
      <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0200 [17db:0501] [0000:0000] 02">
        <object type="OSDev" name="eth0" osdev_type="2"/>
      </object>
      <object type="PCIDev" pci_busid="0000:11:00.0" pci_type="0200 [17db:0501] [0000:0000] 02">
        <object type="OSDev" name="hsn0" osdev_type="2"/>
      </object>
      <object type="PCIDev" pci_busid="0000:21:00.0" pci_type="0200 [17db:0501] [0000:0000] 02">
        <object type="OSDev" name="hsn1" osdev_type="2"/>
      </object>
      <object type="PCIDev" pci_busid="0000:31:00.0" pci_type="0108 [17db:0501] [0000:0000] 02">
        <object type="OSDev" name="nvme0" osdev_type="0"/>
      </object>
    </object>
    <object type="Package" os_index="1" cpuset="0xc" complete_cpuset="0xc" nodeset="0x2" complete_nodeset="0x2">
      <object type="NUMANode" os_index="1" cpuset="0xc" complete_cpuset="0xc" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0x2" complete_nodeset="0x2"/>
      <object type="PCIDev" pci_busid="0000:81:00.0" pci_type="0200 [17db:0501] [0000:0000] 02">
        <object type="OSDev" name="hsn2" osdev_type="2"/>
      </object>
      <object type="PCIDev" pci_busid="0000:91:00.0" pci_type="0200 [17db:0501] [0000:0000] 02">
      </object>
      <object type="PCIDev" pci_busid="0000:a1:00.0" pci_type="0207 [17db:0501] [0000:0000] 02">
        <object type="OSDev" name="ib0" osdev_type="2"/>
        <object type="OSDev" name="mlx5_0" osdev_type="3"/>
      </object>
    </object>
  </object>
</topology>
