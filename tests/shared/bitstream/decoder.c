/* A payload decoder that follows docs/bitstream.md and shares no code with the Python one.
 *
 * Reads lines of "PROFILE HEX". Prints for each the decoded numbers, or "damaged".
 * PROFILE is standard, low, or for direct the number of levels. tables.h is tables.json as C arrays.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct grid { int rows; const int32_t *cosines, *first, *further, *weights; };
struct transform { const int32_t *frequencies, *mean, *synthesis; struct grid grids[3]; };
#include "tables.h"

struct reader { const int32_t *frequencies; const uint8_t *bytes; int size, next; uint64_t code, width; };

static void shift_in(struct reader *r) {
    r->code = r->code << 8 | (r->next < r->size ? r->bytes[r->next] : 0);
    r->next++;
}

static int read_frames(struct reader *r) {
    int frames = r->bytes[0] < 47 ? r->bytes[0] + 1 : 48;
    while (r->next < 5) shift_in(r);
    r->code -= (uint64_t)(frames - 1) << 32;
    r->width = (uint64_t)(frames == 48 ? 209 : 1) << 32;
    return frames;
}

static int read_value(struct reader *r, int context, int *value) {
    uint64_t unit = r->width >> 16, target = r->code / unit, start = 0;
    for (int symbol = 0; symbol < 255; symbol++) {
        int size = (symbol + 1) / 2;
        uint64_t frequency = r->frequencies[context * 128 + size];
        if (target < start + frequency) {
            r->code -= unit * start;
            for (r->width = unit * frequency; r->width >> 32 == 0; r->width <<= 8) shift_in(r);
            *value = symbol % 2 ? -size : size;
            return 1;
        }
        start += frequency;
    }
    return 0;
}

static int values[48][39];

static int magnitude(int row, int column) { return row < 1 || column < 0 ? 0 : abs(values[row][column]); }

static int read_grid(struct reader *r, int rows, int columns, const int32_t *weights) {
    for (int k = 0; k < rows; k++)
        for (int c = 0; c < columns; c++, weights += 8) {
            int64_t known[8] = {1, magnitude(k - 1, c), magnitude(k - 2, c), 0, magnitude(k, c - 1)}, sum = 0;
            for (int i = 0; i < k; i++) known[3] += magnitude(i, c);
            for (int j = 0; j < c; j++) known[5] += magnitude(k, j);
            for (int j = 0; j < columns; j++) {
                known[6] += magnitude(k - 1, j);
                for (int i = 0; i < k; i++) known[7] += magnitude(i, j);
            }
            for (int n = 0; n < 8; n++) sum += known[n] * weights[n];
            int context = 0;
            for (size_t e = 0; e < sizeof edges / sizeof *edges; e++) context += edges[e] <= sum >> 7;
            if (!read_value(r, context, &values[k][c])) return 0;
        }
    if (r->next != r->size + 4) return r->next == r->size + 5;
    uint64_t rest = (256 - r->bytes[r->size - 1]) % 256;
    return r->code >> 32 == 0 && (r->size == 1 || r->code + (rest << 32) >= r->width);
}

static int decode_statics(struct reader *r, const struct transform *t, int *out) {
    int frames = read_frames(r), blocks = (frames + 15) / 16;
    const struct grid *g = &t->grids[blocks - 1];
    if (!read_grid(r, g->rows, 13, g->weights)) return 0;
    for (int f = 0; f < 13; f++) {
        int64_t amplitude[48] = {0};
        for (int k = 0; k < g->rows; k++)
            for (int c = 0; c < 13; c++) {
                int v = values[k][c];
                int64_t level = g->first[k * 13 + c] + (abs(v) - 1) * g->further[k * 13 + c];
                amplitude[k] += (v > 0 ? level : v < 0 ? -level : 0) * t->synthesis[c * 13 + f];
            }
        for (int m = 0; m < frames; m++) {
            int64_t sum = 1 << 23;
            for (int k = 0; k < g->rows; k++) sum += g->cosines[k * 16 * blocks + m] * amplitude[k];
            sum = (sum >> 24) + t->mean[f];
            out[m * 13 + f] = sum < -32768 ? -32768 : sum > 32767 ? 32767 : (int)sum;
        }
    }
    return frames * 13;
}

static int decode_levels(struct reader *r, int levels, int *out) {
    static int32_t weights[48][39][8];
    int frames = read_frames(r);
    for (int k = 0; k < frames; k++)
        for (int c = 0; c < 39; c++) {
            weights[k][c][3] = 16384 / (k + 7);
            weights[k][c][0] = k ? weights[k][c][3] * 8 * levels / 10 : 4096 * levels;
        }
    if (!read_grid(r, frames, 39, &weights[0][0][0])) return 0;
    for (int i = 0; i < frames * 39; i++) {
        out[i] = (i < 39 ? levels / 2 : out[i - 39]) + values[i / 39][i % 39];
        if (out[i] < 0 || out[i] >= levels) return 0;
    }
    return frames * 39;
}

int main(void) {
    static char profile[16], hex[8192];
    static uint8_t bytes[4096];
    static int out[48 * 39];
    while (scanf("%15s %8191s", profile, hex) == 2) {
        const struct transform *t = strcmp(profile, "low") ? &standard : &low;
        struct reader r = {t->frequencies, bytes, (int)strlen(hex) / 2, 0, 0, 0};
        for (int i = 0; i < r.size; i++) sscanf(hex + 2 * i, "%2hhx", &bytes[i]);
        int count = atoi(profile) ? decode_levels(&r, atoi(profile), out) : decode_statics(&r, t, out);
        for (int i = 0; i < count; i++) printf("%d ", out[i]);
        puts(count ? "" : "damaged");
    }
    return 0;
}
