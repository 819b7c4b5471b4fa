<?xml version="1.0" encoding="UTF-8"?>
<!-- Illustrative, not from a real machine: two bridged A6000 on a switch, and one on another socket. -->
<topology version="2.0">
  <object type="Machine" cpuset="0x0000ffff">
    <object type="Package" cpuset="0x000000ff">
      <info name="CPUVendor" value="GenuineIntel"/>
      <info name="CPUFamilyNumber" value="6"/>
      <info name="CPUModelNumber" value="106"/>
      <object type="NUMANode" os_index="0" cpuset="0x000000ff"/>
      <object type="Bridge" bridge_pci="0000:[11-14]" pci_busid="0000:10:02.0" pci_type="0604 [8086:347a] [0000:0000] 04" pci_link_speed="31.507692">
        <object type="Bridge" bridge_pci="0000:[12-14]" pci_busid="0000:11:00.0" pci_type="0604 [1000:c010] [0000:0000] b0" pci_link_speed="31.507692">
          <object type="Bridge" bridge_pci="0000:[13-13]" pci_busid="0000:12:00.0" pci_type="0604 [1000:c010] [0000:0000] b0" pci_link_speed="31.507692">
            <object type="PCIDev" pci_busid="0000:13:00.0" pci_type="0300 [10de:2230] [10de:1459] a1" pci_link_speed="31.507692">
              <object type="OSDev" gp_index="21" name="nvml0"/>
            </object>
          </object>
          <object type="Bridge" bridge_pci="0000:[14-14]" pci_busid="0000:12:01.0" pci_type="0604 [1000:c010] [0000:0000] b0" pci_link_speed="31.507692">
            <object type="PCIDev" pci_busid="0000:14:00.0" pci_type="0300 [10de:2230] [10de:1459] a1" pci_link_speed="31.507692">
              <object type="OSDev" gp_index="22" name="nvml1"/>
            </object>
          </object>
        </object>
      </object>
    </object>
    <object type="Package" cpuset="0x0000ff00">
      <object type="NUMANode" os_index="1" cpuset="0x0000ff00"/>
      <object type="Bridge" bridge_pci="0000:[91-91]" pci_busid="0000:90:02.0" pci_type="0604 [8086:347a] [0000:0000] 04" pci_link_speed="31.507692">
        <object type="PCIDev" pci_busid="0000:91:00.0" pci_type="0300 [10de:2230] [10de:1459] a1" pci_link_speed="31.507692"/>
      </object>
    </object>
  </object>
  <distances2 type="OSDev" nbobjs="2" kind="9" name="NVLinkBandwidth" indexing="gp">
    <indexes length="6">21 22 </indexes>
    <u64values length="30">1000000 100000 100000 1000000 </u64values>
  </distances2>
</topology>
