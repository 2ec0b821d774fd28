# The events that rocprof-rs writes for hsa_signal_load_relaxed, with the same header.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    native-byte-order: little-endian
    $field-type-aliases:
      u16: {class: uint, size: 16, alignment: 8}
      u32: {class: uint, size: 32, alignment: 8}
      u64: {class: uint, size: 64, alignment: 8}
    clock-types:
      default: {frequency: 1000000000, $c-type: uint64_t}
    data-stream-types:
      default:
        $is-default: true
        $default-clock-type-name: default
        $features:
          event-record:
            type-id-field-type: u16
            timestamp-field-type: u32
        event-record-types:
          begin:
            payload-field-type: {class: struct, members: [signal: u64]}
          end:
            payload-field-type: {class: struct, members: [retval: u64]}
