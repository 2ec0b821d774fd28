//! What kind of file system a folder is on.

use std::path::Path;

use nix::sys::statfs::{self, statfs};

/// The `f_type` of those that other hosts may write to.
const NETWORK: [u32; 16] = [
    0x0000_6969, // NFS
    0x0bd0_0bd0, // Lustre
    0x4750_4653, // GPFS
    0x1983_0326, // BeeGFS
    0x00c3_6400, // Ceph
    0x0000_517b, // SMB
    0xff53_4d42, // CIFS
    0xfe53_4d42, // SMB 2
    0x0102_1997, // 9p
    0xaad7_aaea, // PanFS
    0x6573_5546, // FUSE, and so sshfs, GlusterFS, DAOS and virtiofs
    0x5346_414f, // OpenAFS
    0x6b41_4653, // The kernel's AFS
    0x0116_1970, // GFS2
    0x7461_636f, // OCFS2
    0x2003_0528, // OrangeFS
];

pub fn is_network(folder: &Path) -> bool {
    statfs(folder).is_ok_and(|found| NETWORK.contains(&(found.filesystem_type().0 as u32)))
}

/// A store to a mapped file can be slow or fatal on a network file system, and on one that copies on
/// write even preallocated space can run out.
pub fn suits_staging(folder: &Path) -> bool {
    let local = [
        statfs::EXT4_SUPER_MAGIC,
        statfs::XFS_SUPER_MAGIC,
        statfs::TMPFS_MAGIC,
        statfs::OVERLAYFS_SUPER_MAGIC,
    ];
    statfs(folder).is_ok_and(|found| local.contains(&found.filesystem_type()))
}
