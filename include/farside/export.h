#ifndef FARSIDE_EXPORT_H
#define FARSIDE_EXPORT_H

/* The libraries hide every symbol that does not carry this mark. */
#define FARSIDE_API __attribute__((visibility("default")))

#endif
