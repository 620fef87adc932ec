//! The SA's records of LFTs, MFTs and the tables of each port. Each record holds one block.

use super::SaAttribute;
use crate::smp::{
    GuidInfo, LinearForwardingTable, MulticastForwardingTable, PKeyTable, SlToVlTable,
    VlArbitrationBlock, VlArbitrationTable,
};
use crate::{Guid, Lid, PortNum};

attribute! {
    /// LinearForwardingTableRecord: one block of a switch's LFT.
    pub struct LftRecord[72] as "LinearForwardingTableRecord" | "LFTRecord",
        id = 0x0015 in SaAttribute
    {
        lid,   set_lid:   Lid                   =  0,  16, "LID";
        block, set_block: u16                   = 16,  16, "BlockNum";
        table, set_table: LinearForwardingTable = 64, 512, "Table";
    } reserved { 32, 32; }
}

components! {
    LftRecord {
        LID:   Lid = 0, "LID";
        BLOCK: u16 = 1, "BlockNum";
    }
}

attribute! {
    /// MulticastForwardingTableRecord: one block of a switch's MFT.
    pub struct MftRecord[72] as "MulticastForwardingTableRecord" | "MFTRecord",
        id = 0x0017 in SaAttribute
    {
        lid,      set_lid:      Lid                      =  0,  16, "LID";
        position, set_position: u8                       = 16,   4, "Position";
        block,    set_block:    u16                      = 23,   9, "BlockNum";
        table,    set_table:    MulticastForwardingTable = 64, 512, "Table";
    } reserved { 20, 3; 32, 32; }
}

components! {
    MftRecord {
        LID:      Lid = 0, "LID";
        POSITION: u8  = 1, "Position";
        BLOCK:    u16 = 3, "BlockNum";
    }
}

attribute! {
    /// GUIDInfoRecord: one block of a port's GUIDs. A Set asks for alias GUIDs, and a Delete gives
    /// them up.
    pub struct GuidInfoRecord[72] as "GUIDInfoRecord", id = 0x0030 in SaAttribute {
        lid,   set_lid:   Lid      =  0,  16, "LID";
        block, set_block: u8       = 16,   8, "BlockNum";
        table, set_table: GuidInfo = 64, 512, "Table";
    } reserved { 24, 40; }
}

components! {
    GuidInfoRecord {
        LID:   Lid       = 0, "LID";
        BLOCK: u8        = 1, "BlockNum";
        GUIDS: [Guid; 8] = 4..=11, "GUIDs", each;
    }
}

attribute! {
    /// P_KeyTableRecord: one block of a port's partition table.
    pub struct PKeyTableRecord[72] as "P_KeyTableRecord", id = 0x0033 in SaAttribute {
        lid,   set_lid:   Lid       =  0,  16, "LID";
        block, set_block: u16       = 16,  16, "BlockNum";
        port,  set_port:  PortNum   = 32,   8, "PortNum";
        table, set_table: PKeyTable = 64, 512, "Table";
    } reserved { 40, 24; }
}

components! {
    PKeyTableRecord {
        LID:   Lid     = 0, "LID";
        BLOCK: u16     = 1, "BlockNum";
        PORT:  PortNum = 2, "PortNum";
    }
}

attribute! {
    /// SLtoVLMappingTableRecord: the SL2VL table of one pair of input and output ports.
    pub struct SlToVlRecord[16] as "SLtoVLMappingTableRecord" | "SL2VLTableRecord",
        id = 0x0013 in SaAttribute
    {
        lid,         set_lid:         Lid         =  0, 16, "LID";
        input_port,  set_input_port:  PortNum     = 16,  8, "InputPortNum";
        output_port, set_output_port: PortNum     = 24,  8, "OutputPortNum";
        table,       set_table:       SlToVlTable = 64, 64, "Table";
    } reserved { 32, 32; }
}

components! {
    SlToVlRecord {
        LID:         Lid     = 0, "LID";
        INPUT_PORT:  PortNum = 1, "InputPortNum";
        OUTPUT_PORT: PortNum = 2, "OutputPortNum";
    }
}

attribute! {
    /// VLArbitrationTableRecord: one block of a port's VLArb tables.
    pub struct VlArbitrationRecord[72] as "VLArbitrationTableRecord", id = 0x0036 in SaAttribute {
        lid,   set_lid:   Lid                =  0,  16, "LID";
        port,  set_port:  PortNum            = 16,   8, "OutputPortNum";
        block, set_block: VlArbitrationBlock = 24,   8, "BlockNum";
        table, set_table: VlArbitrationTable = 64, 512, "Table";
    } reserved { 32, 32; }
}

components! {
    VlArbitrationRecord {
        LID:   Lid                = 0, "LID";
        PORT:  PortNum            = 1, "OutputPortNum";
        BLOCK: VlArbitrationBlock = 2, "BlockNum";
    }
}
