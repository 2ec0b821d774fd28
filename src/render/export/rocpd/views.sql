-- The views that scripts query, with the names and columns that rocprofv3 gives them.
-- An id is unique only among the rows of one guid, since AMD's tools merge databases.

CREATE VIEW processes AS
SELECT node.id AS nid, machine_id, system_name, hostname, release AS system_release,
    version AS system_version, process.guid, ppid, pid, init, start, "end", fini, command
FROM rocpd_info_process process
JOIN rocpd_info_node node ON (node.id, node.guid) = (process.nid, process.guid);

CREATE VIEW threads AS
SELECT node.id AS nid, machine_id, system_name, hostname, release AS system_release,
    version AS system_version, thread.guid, process.ppid, process.pid, tid, thread.start,
    thread."end", name
FROM rocpd_info_thread thread
JOIN rocpd_info_process process ON (process.id, process.guid) = (thread.pid, thread.guid)
JOIN rocpd_info_node node ON (node.id, node.guid) = (thread.nid, thread.guid);

CREATE VIEW code_objects AS
SELECT own.id, own.guid, own.nid, process.pid, absolute_index AS agent_abs_index, uri, load_base,
    load_size, load_delta, storage_type AS storage_type_str, NULL AS code_object_size,
    CASE storage_type WHEN 'FILE' THEN 1 ELSE 2 END AS storage_type, NULL AS memory_base,
    NULL AS memory_size
FROM rocpd_info_code_object own
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid)
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (own.agent_id, own.guid);

CREATE VIEW kernel_symbols AS
SELECT own.id, own.guid, own.nid, process.pid, code_object_id, kernel_name, display_name,
    kernel_object, kernarg_segment_size, kernarg_segment_alignment, group_segment_size,
    private_segment_size, sgpr_count, arch_vgpr_count, accum_vgpr_count,
    NULL AS kernel_symbol_size, own.id AS kernel_id, NULL AS kernel_code_entry_byte_offset,
    display_name AS formatted_kernel_name,
    json_extract(own.extdata, '$.demangled_kernel_name') AS demangled_kernel_name,
    json_extract(own.extdata, '$.truncated_kernel_name') AS truncated_kernel_name,
    NULL AS kernel_address
FROM rocpd_info_kernel_symbol own
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid);

CREATE VIEW regions AS
SELECT own.id, own.guid, category.string AS category, label.string AS name, own.nid, process.pid,
    thread.tid, own.start, own."end", own."end" - own.start AS duration, event_id, stack_id,
    parent_stack_id, correlation_id AS corr_id, event.extdata, call_stack, line_info
FROM rocpd_region own
JOIN rocpd_event event ON (event.id, event.guid) = (own.event_id, own.guid)
JOIN rocpd_string category ON (category.id, category.guid) = (event.category_id, own.guid)
JOIN rocpd_string label ON (label.id, label.guid) = (own.name_id, own.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid)
JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (own.tid, own.guid);

CREATE VIEW samples AS
SELECT own.id, own.guid, category.string AS category, label.string AS name, track.nid, process.pid,
    thread.tid, timestamp, event_id, stack_id, parent_stack_id, correlation_id AS corr_id,
    event.extdata, call_stack, line_info
FROM rocpd_sample own
JOIN rocpd_track track ON (track.id, track.guid) = (own.track_id, own.guid)
JOIN rocpd_event event ON (event.id, event.guid) = (own.event_id, own.guid)
JOIN rocpd_string category ON (category.id, category.guid) = (event.category_id, own.guid)
JOIN rocpd_string label ON (label.id, label.guid) = (track.name_id, own.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (track.pid, own.guid)
JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (track.tid, own.guid);

CREATE VIEW sample_regions AS
SELECT id, guid, category, name, nid, pid, tid, timestamp AS start, timestamp AS "end",
    0 AS duration, event_id, stack_id, parent_stack_id, corr_id, extdata, call_stack, line_info
FROM samples;

CREATE VIEW regions_and_samples AS SELECT * FROM regions UNION ALL SELECT * FROM sample_regions;

CREATE VIEW region_args AS
SELECT regions.id, regions.guid, nid, pid, type, argument.name, value
FROM regions
JOIN rocpd_arg argument USING (event_id, guid);

CREATE VIEW events_args AS
SELECT event_id, category.string AS category, stack_id, parent_stack_id, correlation_id,
    position AS arg_position, type AS arg_type, name AS arg_name, value AS arg_value, call_stack,
    line_info, own.extdata
FROM rocpd_arg own
JOIN rocpd_event event ON (event.id, event.guid) = (own.event_id, own.guid)
JOIN rocpd_string category ON (category.id, category.guid) = (event.category_id, own.guid);

CREATE VIEW stream_args AS
SELECT own.id AS argument_id, event_id, position AS arg_position, type AS arg_type,
    value AS arg_value, stream.id AS stream_id, stream.nid, process.pid, stream.name AS stream_name,
    stream.extdata
FROM rocpd_arg own
JOIN rocpd_info_stream stream
    ON (stream.id, stream.guid) = (json_extract(own.extdata, '$.stream_id'), own.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (stream.pid, own.guid);

CREATE VIEW kernels AS
SELECT own.id, own.guid, thread.tid, category.string AS category, label.string AS region,
    display_name AS name, own.nid, process.pid, absolute_index AS agent_abs_index,
    logical_index AS agent_log_index, type_index AS agent_type_index, type AS agent_type,
    code_object_id, kernel_id, dispatch_id, stream_id, queue_id, queue.name AS queue,
    stream.name AS stream, own.start, own."end", own."end" - own.start AS duration,
    grid_size_x AS grid_x, grid_size_y AS grid_y, grid_size_z AS grid_z,
    workgroup_size_x AS workgroup_x, workgroup_size_y AS workgroup_y,
    workgroup_size_z AS workgroup_z, own.group_segment_size AS lds_size,
    own.private_segment_size AS scratch_size, arch_vgpr_count AS vgpr_count, accum_vgpr_count,
    sgpr_count, symbol.group_segment_size AS static_lds_size,
    symbol.private_segment_size AS static_scratch_size, stack_id, parent_stack_id,
    correlation_id AS corr_id
FROM rocpd_kernel_dispatch own
JOIN rocpd_event event ON (event.id, event.guid) = (own.event_id, own.guid)
JOIN rocpd_string category ON (category.id, category.guid) = (event.category_id, own.guid)
JOIN rocpd_string label ON (label.id, label.guid) = (own.region_name_id, own.guid)
JOIN rocpd_info_kernel_symbol symbol ON (symbol.id, symbol.guid) = (own.kernel_id, own.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid)
JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (own.tid, own.guid)
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (own.agent_id, own.guid)
JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (own.queue_id, own.guid)
JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (own.stream_id, own.guid);

CREATE VIEW memory_copies AS
SELECT own.id, own.guid, category.string AS category, own.nid, process.pid, thread.tid, own.start,
    own."end", own."end" - own.start AS duration, label.string AS name,
    region.string AS region_name, stream_id, queue_id, stream.name AS stream_name,
    queue.name AS queue_name, size,
    dst.name AS dst_device, dst.absolute_index AS dst_agent_abs_index,
    dst.logical_index AS dst_agent_log_index, dst.type_index AS dst_agent_type_index,
    dst.type AS dst_agent_type, dst_address,
    src.name AS src_device, src.absolute_index AS src_agent_abs_index,
    src.logical_index AS src_agent_log_index, src.type_index AS src_agent_type_index,
    src.type AS src_agent_type, src_address,
    stack_id, parent_stack_id, correlation_id AS corr_id
FROM rocpd_memory_copy own
JOIN rocpd_event event ON (event.id, event.guid) = (own.event_id, own.guid)
JOIN rocpd_string category ON (category.id, category.guid) = (event.category_id, own.guid)
JOIN rocpd_string label ON (label.id, label.guid) = (own.name_id, own.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid)
JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (own.tid, own.guid)
JOIN rocpd_info_agent dst ON (dst.id, dst.guid) = (own.dst_agent_id, own.guid)
JOIN rocpd_info_agent src ON (src.id, src.guid) = (own.src_agent_id, own.guid)
LEFT JOIN rocpd_string region ON (region.id, region.guid) = (own.region_name_id, own.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (own.queue_id, own.guid)
LEFT JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (own.stream_id, own.guid);

CREATE VIEW memory_allocations AS
SELECT own.id, own.guid, category.string AS category, own.nid, process.pid, thread.tid, own.start,
    own."end", own."end" - own.start AS duration, own.type, level, agent.name AS agent_name,
    absolute_index AS agent_abs_index, logical_index AS agent_log_index,
    type_index AS agent_type_index, agent.type AS agent_type, address, size, queue_id,
    queue.name AS queue_name, stream_id, stream.name AS stream_name, stack_id, parent_stack_id,
    correlation_id AS corr_id
FROM rocpd_memory_allocate own
JOIN rocpd_event event ON (event.id, event.guid) = (own.event_id, own.guid)
JOIN rocpd_string category ON (category.id, category.guid) = (event.category_id, own.guid)
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid)
JOIN rocpd_info_thread thread ON (thread.id, thread.guid) = (own.tid, own.guid)
LEFT JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (own.agent_id, own.guid)
LEFT JOIN rocpd_info_queue queue ON (queue.id, queue.guid) = (own.queue_id, own.guid)
LEFT JOIN rocpd_info_stream stream ON (stream.id, stream.guid) = (own.stream_id, own.guid);

CREATE VIEW scratch_memory AS
SELECT id, guid, nid, pid, type AS operation, agent_name, agent_abs_index, agent_log_index,
    agent_type_index, agent_type, queue_id, tid, NULL AS alloc_flags, start, "end", duration, size,
    address, corr_id AS correlation_id, stack_id, parent_stack_id, corr_id, category,
    '{}' AS event_extdata
FROM memory_allocations
WHERE level = 'SCRATCH';

CREATE VIEW pmc_info AS
SELECT own.id, own.guid, own.nid, process.pid, absolute_index AS agent_abs_index, is_constant,
    is_derived, own.name, description, block, expression
FROM rocpd_info_pmc own
JOIN rocpd_info_process process ON (process.id, process.guid) = (own.pid, own.guid)
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (own.agent_id, own.guid);

-- A kernel has one value for each counter, in which the instances are summed already.
CREATE VIEW counters_collection AS
SELECT own.id, own.guid, kernel.dispatch_id, kernel.kernel_id, own.event_id,
    corr_id AS correlation_id, stack_id, parent_stack_id, kernel.pid, kernel.tid, dispatch.agent_id,
    agent_abs_index, agent_log_index, agent_type_index, agent_type, kernel.queue_id, grid_size_x,
    grid_size_y, grid_size_z, grid_x * grid_y * grid_z AS grid_size, kernel.name AS kernel_name,
    region AS kernel_region, workgroup_size_x, workgroup_size_y, workgroup_size_z,
    workgroup_x * workgroup_y * workgroup_z AS workgroup_size, lds_size AS lds_block_size,
    scratch_size, vgpr_count, accum_vgpr_count, sgpr_count, counter.name AS counter_name,
    symbol AS counter_symbol, component, description, block, expression, value_type,
    pmc_id AS counter_id, value, kernel.start, kernel."end", is_constant, is_derived, duration,
    category, kernel.nid, '{}' AS extdata, code_object_id
FROM rocpd_pmc_event own
JOIN rocpd_info_pmc counter ON (counter.id, counter.guid) = (own.pmc_id, own.guid)
JOIN rocpd_kernel_dispatch dispatch ON (dispatch.event_id, dispatch.guid) = (own.event_id, own.guid)
JOIN kernels kernel ON (kernel.id, kernel.guid) = (dispatch.id, own.guid);

CREATE VIEW pmc_events AS
SELECT id, guid, counter_id AS pmc_id, event_id, category, kernel_name AS name, nid, pid,
    dispatch_id, start, "end", duration, counter_name, value AS counter_value
FROM counters_collection;

-- The times of these two are microseconds.
CREATE VIEW top_kernels AS
SELECT name, count(*) AS total_calls, total(duration) / 1e3 AS total_duration,
    avg(duration) / 1e3 AS average, 100 * total(duration) / sum(total(duration)) OVER () AS percentage
FROM kernels
GROUP BY name
ORDER BY total_duration DESC;

CREATE VIEW top AS
SELECT name, count(*) AS total_calls, total(duration) / 1e3 AS total_duration,
    avg(duration) / 1e3 AS average, 100 * total(duration) / sum(total(duration)) OVER () AS percentage
FROM (
    SELECT name, duration FROM kernels
    UNION ALL SELECT name, duration FROM memory_copies
    UNION ALL SELECT name, duration FROM regions
)
GROUP BY name
ORDER BY total_duration DESC;

CREATE VIEW busy AS
WITH work AS (
    SELECT guid, agent_id, start, "end" FROM rocpd_kernel_dispatch
    UNION ALL SELECT guid, dst_agent_id, start, "end" FROM rocpd_memory_copy
), span AS (SELECT max("end") - min(start) AS WallTime FROM work)
SELECT agent_id, type, sum("end" - start) AS GpuTime, WallTime,
    total("end" - start) / WallTime AS Busy
FROM work, span
JOIN rocpd_info_agent agent ON (agent.id, agent.guid) = (work.agent_id, work.guid)
GROUP BY work.guid, agent_id;
