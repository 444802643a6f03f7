/* settings_file.h - parses a settings file, and locates errors in it. Any thread may call these. */
#ifndef HS_DAEMON_SETTINGS_FILE_H
#define HS_DAEMON_SETTINGS_FILE_H

#include "api/json/json.h"

/* Gives a new reference. Messages have the line and column, and do not repeat `path`. */
hs_status hs_settings_parse_file(const char *path, json_t **out, hs_error *err);

/* A message about a setting quotes the keys that lead to it, outermost first. This finds the last of those
 * keys in the file, and puts its line and column before the message. `within` lists the keys that enclose the
 * quoted ones, and ends with NULL. */
void hs_settings_locate(const char *path, const char *const *within, hs_error *err);

#endif
