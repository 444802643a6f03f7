/* exif.c - finds the orientation in EXIF data, which is laid out as a TIFF file. Viewers ignore data that is
 * damaged, and so does this. */
#include <string.h>

#include "daemon/pipelines/image/formats/formats.h"

enum {
    HEADER_BYTES = 8,
    ENTRY_BYTES = 12,
    ORIENTATION_TAG = 0x112,
    TYPE_SHORT = 3,
    TYPE_LONG = 4,
};

int hs_exif_orientation(const uint8_t *data, size_t length)
{
    if (length >= sizeof HS_EXIF_MARK && memcmp(data, HS_EXIF_MARK, sizeof HS_EXIF_MARK) == 0) {
        data += sizeof HS_EXIF_MARK;
        length -= sizeof HS_EXIF_MARK;
    }
    if (length < HEADER_BYTES || (memcmp(data, "II*\0", 4) != 0 && memcmp(data, "MM\0*", 4) != 0))
        return 0;

    const bool is_big = data[0] == 'M';
    const size_t directory = hs_read_unsigned(data + 4, 4, is_big);

    if (directory > length - 2)
        return 0;

    const size_t count =
        HS_MIN(hs_read_unsigned(data + directory, 2, is_big), (length - directory - 2) / ENTRY_BYTES);

    for (size_t i = 0; i < count; i++) {
        const uint8_t *entry = data + directory + 2 + i * ENTRY_BYTES;
        const size_t type = hs_read_unsigned(entry + 2, 2, is_big),
                     value = hs_read_unsigned(entry + 8, type == TYPE_LONG ? 4 : 2, is_big);

        if (hs_read_unsigned(entry, 2, is_big) == ORIENTATION_TAG &&
            (type == TYPE_SHORT || type == TYPE_LONG))
            return value <= 8 ? (int)value : 0;
    }
    return 0;
}
