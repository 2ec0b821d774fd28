//! The requests of `/dev/kfd` and their argument structures, as `kfd_ioctl.h` lays them out.

use super::payload::Type;

pub struct Request {
    /// `None` stands for every request that is not listed.
    pub number: Option<u8>,
    name: &'static str,
    /// The members in order: `<` for one that the driver reads, `>` for one that it writes, `=` for
    /// both and `-` for one that is skipped; then `x` (an address), `q` (64 bits), `d` (32 bits) or
    /// `i` (32 bits, signed); then the name.
    members: &'static str,
}

pub struct Member {
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
    kind: &'static str,
}

#[derive(Clone, Copy)]
pub enum Side {
    Begin,
    End,
}

const fn request(number: u8, name: &'static str, members: &'static str) -> Request {
    Request { number: Some(number), name, members }
}

/// The index is the `cid`, so new requests go at the end.
#[rustfmt::skip]
pub const REQUESTS: &[Request] = &[
    Request { number: None, name: "Unknown", members: "" },
    request(0x01, "GetVersion", ">dmajor_version >dminor_version"),
    request(0x02, "CreateQueue", "<xring_base_address <xwrite_pointer_address <xread_pointer_address >xdoorbell_offset \
        <dring_size <dgpu_id <dqueue_type <dqueue_percentage <dqueue_priority >dqueue_id"),
    request(0x03, "DestroyQueue", "<dqueue_id"),
    request(0x04, "SetMemoryPolicy", "<xalternate_aperture_base <qalternate_aperture_size <dgpu_id <ddefault_policy \
        <dalternate_policy"),
    request(0x05, "GetClockCounters", ">qgpu_clock_counter >qcpu_clock_counter >qsystem_clock_counter \
        >qsystem_clock_freq <dgpu_id"),
    request(0x06, "GetProcessApertures", ""),
    request(0x07, "UpdateQueue", "<xring_base_address <dqueue_id <dring_size <dqueue_percentage <dqueue_priority"),
    request(0x08, "CreateEvent", "=xevent_page_offset >devent_trigger_data <devent_type <dauto_reset <dnode_id \
        >devent_id >devent_slot_index"),
    request(0x09, "DestroyEvent", "<devent_id"),
    request(0x0a, "SetEvent", "<devent_id"),
    request(0x0b, "ResetEvent", "<devent_id"),
    request(0x0c, "WaitEvents", "<xevents_ptr <dnum_events <dwait_for_all <dtimeout >dwait_result"),
    request(0x0d, "DbgRegister", "<dgpu_id"),
    request(0x0e, "DbgUnregister", "<dgpu_id"),
    request(0x0f, "DbgAddressWatch", "<xcontent_ptr <dgpu_id <dbuf_size_in_bytes"),
    request(0x10, "DbgWaveControl", "<xcontent_ptr <dgpu_id <dbuf_size_in_bytes"),
    request(0x11, "SetScratchBackingVa", "<xva_addr <dgpu_id"),
    request(0x12, "GetTileConfig", "<xtile_config_ptr <xmacro_tile_config_ptr =dnum_tile_configs \
        =dnum_macro_tile_configs <dgpu_id >dgb_addr_config >dnum_banks >dnum_ranks"),
    request(0x13, "SetTrapHandler", "<xtba_addr <xtma_addr <dgpu_id"),
    request(0x14, "GetProcessAperturesNew", "<xkfd_process_device_apertures_ptr =dnum_of_nodes"),
    request(0x15, "AcquireVm", "<ddrm_fd <dgpu_id"),
    request(0x16, "AllocMemoryOfGpu", "<xva_addr <qsize >xhandle =xmmap_offset <dgpu_id <dflags"),
    request(0x17, "FreeMemoryOfGpu", "<xhandle"),
    request(0x18, "MapMemoryToGpu", "<xhandle <xdevice_ids_array_ptr <dn_devices >dn_success"),
    request(0x19, "UnmapMemoryFromGpu", "<xhandle <xdevice_ids_array_ptr <dn_devices >dn_success"),
    request(0x1a, "SetCuMask", "<dqueue_id <dnum_cu_mask <xcu_mask_ptr"),
    request(0x1b, "GetQueueWaveState", "<xctl_stack_address >dctl_stack_used_size >dsave_area_used_size <dqueue_id"),
    request(0x1c, "GetDmabufInfo", ">qsize <xmetadata_ptr =dmetadata_size >dgpu_id >dflags <ddmabuf_fd"),
    request(0x1d, "ImportDmabuf", "<xva_addr >xhandle <dgpu_id <ddmabuf_fd"),
    request(0x1e, "AllocQueueGws", "<dqueue_id <dnum_gws >dfirst_gws"),
    request(0x1f, "SmiEvents", "<dgpuid >danon_fd"),
    request(0x20, "Svm", "<xstart_addr <qsize <dop <dnattr"),
    request(0x21, "SetXnackMode", "=ixnack_enabled"),
    request(0x22, "CriuOp", "<xdevices <xbos <xpriv_data =qpriv_data_size =dnum_devices =dnum_bos =dnum_objects \
        =dtarget_pid <dop"),
    request(0x23, "AvailableMemory", ">qavailable <dgpu_id"),
    request(0x24, "ExportDmabuf", "<xhandle <dflags >ddmabuf_fd"),
    request(0x25, "RuntimeEnable", "<xr_debug =dmode_mask >dcapabilities_mask"),
    request(0x26, "DbgTrap", "<dtarget_pid <dop"),
    request(0x27, "CreateProcess", ""),
    request(0x28, "Profiler", "<dop"),
    // The rest exist only in AMD's own build of the driver.
    request(0x80, "IpcImportHandle", ">xhandle <xva_addr >xmmap_offset -qshare_low -qshare_high <dgpu_id >dflags"),
    request(0x81, "IpcExportHandle", "<xhandle -qshare_low -qshare_high <dgpu_id <dflags"),
    request(0x83, "CrossMemoryCopy", "<dtarget_pid <dflags <xsrc_mem_range_array <qsrc_mem_array_size \
        <xdst_mem_range_array <qdst_mem_array_size >qbytes_copied"),
    request(0x84, "RlcSpm", "<xdest_buf <dbuf_size <dop =dtimeout <dgpu_id >dbytes_copied >dhas_data_loss"),
    request(0x85, "PcSample", "<xsample_info_ptr =dnum_sample_info <dop <dgpu_id =dtrace_id <dflags"),
    request(0x86, "AmdProfiler", "<dop"),
];

impl Request {
    /// The `cid` and description of the request with this number.
    pub fn find(number: u8) -> (u16, &'static Self) {
        (0..)
            .zip(REQUESTS)
            .find(|(_, known)| known.number == Some(number))
            .unwrap_or((0, &REQUESTS[0]))
    }

    /// The `hsa` prefix makes Trace Compass nest the call in the thread's HSA lane.
    pub fn function(&self) -> String {
        format!("hsaKmtIoctl{}", self.name)
    }

    pub fn members(&self, side: Side) -> impl Iterator<Item = Member> + use<> {
        let wanted = match side {
            Side::Begin => ['<', '='],
            Side::End => ['>', '='],
        };
        let mut next = 0;
        self.members.split_ascii_whitespace().filter_map(move |word| {
            let (kind, size) = match &word[1..2] {
                "x" => ("x64", 8),
                "q" => ("u64", 8),
                "i" => ("i32", 4),
                _ => ("u32", 4),
            };
            next += size;
            word.starts_with(wanted).then_some(Member {
                name: &word[2..],
                offset: next - size,
                size,
                kind,
            })
        })
    }

    pub fn begin_fields(&self) -> Vec<(&'static str, Type)> {
        self.fields(&[("request", "x64")], Side::Begin)
    }

    pub fn end_fields(&self) -> Vec<(&'static str, Type)> {
        self.fields(&[("retval", "i32"), ("errno", "i32")], Side::End)
    }

    fn fields(
        &self,
        first: &[(&'static str, &'static str)],
        side: Side,
    ) -> Vec<(&'static str, Type)> {
        let members = self.members(side).map(|member| (member.name, member.kind));
        first.iter().copied().chain(members).map(|(name, kind)| (name, Type::Named(kind))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn members_are_aligned_as_in_c() {
        for request in REQUESTS {
            for member in request.members(Side::Begin).chain(request.members(Side::End)) {
                assert_eq!(member.offset % member.size, 0, "{} of {}", member.name, request.name);
            }
        }
        let (_, allocate) = Request::find(0x16);
        let written: Vec<_> = allocate.members(Side::End).map(|m| (m.name, m.offset)).collect();
        assert_eq!(written, [("handle", 16), ("mmap_offset", 24)]);
        assert_eq!(Request::find(0x7f).1.function(), "hsaKmtIoctlUnknown");
    }
}
