# Our packet header, packet context and event header, and the ROCTx stream.
# barectf numbers streams and events in the order of their names.
--- !<tag:barectf.org,2020/3/config>
trace:
  type:
    native-byte-order: little-endian
    $field-type-aliases:
      u8: {class: uint, size: 8, alignment: 8}
      u16: {class: uint, size: 16, alignment: 8}
      u32: {class: uint, size: 32, alignment: 8}
      u64: {class: uint, size: 64, alignment: 8}
    $features:
      magic-field-type: u32
      uuid-field-type: false
      data-stream-type-id-field-type: u64
    clock-types:
      boot: {frequency: 1000000000, $c-type: uint64_t}
    data-stream-types:
      class0: &unused
        event-record-types:
          unused: {payload-field-type: {class: struct, members: [{unused: u8}]}}
      class1: *unused
      class2: *unused
      class3: *unused
      class4: *unused
      class5:
        $default-clock-type-name: boot
        $features:
          packet:
            total-size-field-type: u64
            content-size-field-type: u64
            beginning-timestamp-field-type: u64
            end-timestamp-field-type: u64
            discarded-event-records-counter-snapshot-field-type: u64
          event-record:
            type-id-field-type: u16
            timestamp-field-type: u32
        packet-context-field-type-extra-members:
          - pid: u32
          - tid: u32
        event-record-types:
          begin:
            payload-field-type:
              class: struct
              members:
                - range_id: u64
                - message: {field-type: {class: str}}
                - nested: u8
          end:
            payload-field-type: {class: struct, members: [{range_id: u64}]}
          mark:
            payload-field-type: {class: struct, members: [{message: {field-type: {class: str}}}]}
