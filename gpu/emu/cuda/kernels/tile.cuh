/*
 * Where a thread's values lie. SPEC and GEOMETRY come from the launcher.
 *
 * Within a tile, a value has a place: its thread's number times HELD, plus its register's. Each
 * bit of a row or column number is one bit of the place. So whether two values meet in registers,
 * by a shuffle or in shared memory is known when the kernel is compiled.
 */
#pragma once

#include "cast/spec.h"
#include "cuda/geometry.h"

__device__ constexpr cast_spec spec = {SPEC};
__device__ constexpr geometry shaping = {GEOMETRY};

constexpr int LANES = shaping.lanes;
constexpr int PACKETS = HELD / LANES;
constexpr int THREADS = shaping.threads;
constexpr int TEAM = shaping.across * shaping.down;
constexpr bool IS_STRIP = shaping.is_strip;
constexpr int PACKET_ROWS = IS_STRIP ? 0 : 1; /* from one of a thread's packets to its next */
constexpr int PACKET_COLUMNS = IS_STRIP ? shaping.across * LANES : 0;
constexpr int TILE_ROWS = IS_STRIP ? 1 : shaping.down * PACKETS;
constexpr int TILE_COLUMNS = shaping.across * (IS_STRIP ? HELD : LANES);

/* The bit of a place that stands for this bit of a column number. */
__device__ constexpr int column_place(int bit)
{
    if (bit < LANES)
        return bit;
    return bit < LANES * shaping.across ? bit / LANES * HELD : bit / shaping.across;
}

__device__ constexpr int row_place(int bit)
{
    return bit < PACKETS ? bit * LANES : bit / PACKETS * shaping.across * HELD;
}

/* The bits in which the places of one block differ. */
__device__ constexpr int block_places()
{
    int places = 0;

    for (int bit = 1; bit < spec.block_columns && bit < TILE_COLUMNS; bit *= 2)
        places |= column_place(bit);
    for (int bit = 1; bit < spec.block_rows && bit < TILE_ROWS; bit *= 2)
        places |= row_place(bit);
    return places;
}

constexpr int BLOCK_REGISTERS = spec.has_blocks ? block_places() % HELD : HELD - 1;
constexpr int BLOCK_THREADS = block_places() / HELD;

/* One thread's part of a tile. */
struct part {
    struct offset sheet;
    long long row; /* of its first value */
    long long column;
    int rows; /* that the tensor has from there on; none, in a team that has no tile */
    int columns;
};

FP8EMU_INLINE part find_part(const layout &layout, const tiling &tiling, unsigned group)
{
    unsigned tile = group * (THREADS / TEAM) + threadIdx.x / TEAM;
    unsigned member = threadIdx.x % TEAM;
    unsigned line = tile / tiling.across;
    unsigned sheet = shaping.has_stack ? line / tiling.down : 0;
    part part = {};

    if (shaping.has_stack)
        part.sheet = layout_sheet(&layout, sheet);
    part.row =
        (long long)(line - sheet * tiling.down) * TILE_ROWS + member / shaping.across * PACKETS;
    part.column =
        (long long)(tile - line * tiling.across) * TILE_COLUMNS + member % shaping.across * LANES;
    part.rows = tile < tiling.count ? smaller(layout.rows.size - part.row, TILE_ROWS) : 0;
    part.columns = smaller(layout.columns.size - part.column, TILE_COLUMNS);
    return part;
}

/* How far a register's value is from the part's first. */
__device__ constexpr int row_of(int held)
{
    return held / LANES * PACKET_ROWS;
}

__device__ constexpr int column_of(int held)
{
    return held / LANES * PACKET_COLUMNS + held % LANES;
}

FP8EMU_INLINE bool is_inside(const part &part, int held)
{
    return row_of(held) < part.rows && column_of(held) < part.columns;
}

FP8EMU_INLINE long long scale_slot(const layout &layout, const part &part, int held)
{
    unsigned long long row = part.row + row_of(held);
    unsigned long long column = part.column + column_of(held);

    return part.sheet.scale +
           (spec.block_rows == WHOLE ? 0 : row / spec.block_rows) * layout.rows.stride.scale +
           (spec.block_columns == WHOLE ? 0 : column / spec.block_columns) *
               layout.columns.stride.scale;
}
