import pytest

from flapcast.errors import RefusedError

ENDS = ("a_device", "a_port", "z_device", "z_port")


def fabric(*adapters, switch="MF0;leaf1:MQM8700/U1"):
    lines = [f'Switch 41 "S-00000000000000aa" # "{switch}" enhanced port 0 lid 65535 lmc 0']
    for number, (guid, port, description) in enumerate(adapters, 1):
        lines.append(f'[{number}] "H-{guid:016x}"[{port}]({guid + port:x}) # "{description}" lid 9')
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    ("description", "place"),
    [
        ("gpu17 mlx5_5", ("gpu17", "mlx5_5")),
        ("gpu17.example.net HCA-2", ("gpu17.example.net", "HCA-2")),
        ("gpu17", ("gpu17", "1")),
        ("MT4129 ConnectX7   Mellanox Technologies", ("0x00000000000000b0", "1")),
        ("", ("0x00000000000000b0", "1")),
    ],
)
def test_an_adapter_is_named_by_its_description(read, description, place):
    links = read(fabric((0xB0, 1, description)))["links"]
    assert links.select(ENDS).rows() == [(*place, "leaf1", "1")]


def test_the_two_ports_of_one_adapter_are_two_links(read):
    reading = read(fabric((0xB0, 1, "gpu1 mlx4_0"), (0xB0, 2, "gpu1 mlx4_0")))
    assert reading["links"]["a_port"].to_list() == ["mlx4_0", "mlx4_0/2"]
    assert ("0x00000000000000b2", "2", "gpu1", "mlx4_0/2") in reading["aliases"].rows()


def test_an_unmanaged_switch_goes_by_guid(read):
    text = fabric((0xB0, 1, "gpu1 mlx5_0"), switch="Quantum Mellanox Technologies")
    assert read(text)["links"]["z_device"].to_list() == ["0x00000000000000aa"]


def test_a_putty_log_gives_the_same_links(read):
    clean = fabric((0xB0, 1, "gpu1 mlx5_0"))
    log = (
        f"=~=~=~= PuTTY log 2025.03.01 =~=~=~=\n[root@ufm ~]# ibnetdiscover\n{clean}[root@ufm ~]# "
    )
    assert read(log.replace("\n", "\r\n"))["links"].equals(read(clean)["links"])


def test_ports_under_a_damaged_heading_are_not_given_to_the_node_above(read):
    text = fabric((0xB0, 1, "gpu1 mlx5_0")) + 'Switch 41 "S-\n[2] "H-c0"[1](c0) # "gpu2 mlx5_0"\n'
    reading = read(text)
    assert (reading["links"].height, [item.line for item in reading.unread]) == (1, [4])


def test_lldp_without_a_device_says_how_to_give_one(read):
    text = '{"lldpNeighbors": [{"port": "Et1", "neighborDevice": "s1", "neighborPort": "Et2"}]}'
    with pytest.raises(RefusedError, match="--device"):
        read(text)


def test_junos_detail_names_the_local_port_and_not_its_index(read):
    text = """ops@qfx1> show lldp neighbors interface et-0/0/4
LLDP Neighbor Information:
Local Interface    : et-0/0/4
Local Port ID      : 529
Chassis ID         : 02:00:00:00:0d:00
Port ID            : Ethernet2/1
System name        : leaf1
"""
    assert read(text)["links"].select(ENDS).rows() == [("qfx1", "et-0/0/4", "leaf1", "Ethernet2/1")]


@pytest.mark.parametrize(
    "text",
    [
        "ID,Label,Termination A,Termination B,Status,Type\n1,,Et1,Et2,Connected,\n",
        "termination_a_type,termination_a_id,termination_b_type,termination_b_id\nx,1,x,2\n",
    ],
)
def test_a_netbox_export_without_devices_says_which_one_has_them(read, text):
    with pytest.raises(RefusedError, match="All Data"):
        read(text)


def test_netbox_saved_by_a_spreadsheet_gives_the_same_links(read):
    text = "Cables\r\n\r\nSIDE A; Termination A ;Side B;Termination B\r\nsw1;Et1;sw2;Et2\r\n;;;\r\n"
    assert read(text)["links"].select(ENDS).rows() == [("sw1", "Et1", "sw2", "Et2")]


def test_netbox_devices_without_a_name_stay_apart(read):
    text = "Device A,Termination A,Device B,Termination B\n"
    text += 'Maker X1 (17),"Et1 (up, left)",Maker X1 (18),Et2\n'
    rows = read(text)["links"].select(ENDS).rows()
    assert rows == [("Maker X1 (17)", "Et1", "Maker X1 (18)", "Et2")]
