/* json.h - converts between the engine's types and jansson's. Any thread may call these.
 *
 * A function that builds a value returns a new reference, or NULL if there is no memory. json_pack's "o" and
 * the functions here pass a NULL on, so only the outermost value needs a check. */
#ifndef HS_API_JSON_H
#define HS_API_JSON_H

#include <jansson.h>

#include "api/base/buffer.h"
#include "api/signature.h"

/* Makes a string from any bytes. Bytes that are not UTF-8 become U+FFFD. */
json_t *hs_json_text(const char *text);
json_t *hs_json_shape(const hs_shape *shape);
/* Makes an object with "name", "datatype" and "shape". */
json_t *hs_json_tensor_header(const hs_served_port *port, const hs_shape *shape);
/* The same with its own shape, and the names of its "columns" or "classes" if it has any. */
json_t *hs_json_port(const hs_served_port *port);
json_t *hs_json_ports(const hs_served_port *ports, int count);

/* Appends `value` and takes its reference. On failure the array is released and becomes NULL. */
void hs_json_push(json_t **array, json_t *value);
/* Sets `key` to `value` and takes its reference. On failure the object is released and becomes NULL. */
void hs_json_put(json_t **object, const char *key, json_t *value);
/* Works like hs_json_put, but the key may hold any bytes. */
void hs_json_put_text(json_t **object, const char *key, json_t *value);
/* Takes `value`'s reference, and appends it as compact text. `flags` are jansson's. */
void hs_json_write(hs_buffer *out, json_t *value, size_t flags);
/* Appends any bytes as a JSON string, exactly as jansson would, but without building a value. */
void hs_json_write_text(hs_buffer *out, const char *text);
/* Appends a number exactly as jansson would, but without building a value. */
void hs_json_write_size(hs_buffer *out, uint64_t size);
/* Appends the elements as a flat JSON array. */
void hs_write_elements(hs_buffer *out, const hs_tensor *tensor, bool strict_json);

/* Returns the text of a string that has no NUL in it, or NULL for any other value. */
const char *hs_json_name(const json_t *value);
/* Reads a whole number that is not negative. It accepts 3.0 as 3. */
bool hs_json_read_size(const json_t *value, int64_t *out);
hs_status hs_json_read_shape(const json_t *value, hs_shape *out, hs_error *err);
/* Fails with "expected WANTED, but found ...". `found` may be NULL. */
#define hs_json_mismatch(err, wanted, found) (hs_json_describe_mismatch(err, wanted, found), HS_INVALID)
void hs_json_describe_mismatch(hs_error *err, const char *wanted, const json_t *found);

/* Returns NULL if the key is absent or null. Generated clients write null for a field that they leave out. */
json_t *hs_json_field(const json_t *object, const char *key);
/* Says what the field should have held, and gives HS_INVALID. */
hs_status hs_json_bad_field(hs_error *err, const char *key, const char *wanted, const json_t *found);

#endif
