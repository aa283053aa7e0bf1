/* Adding up the rates that copies print. Not collective.
 *
 * Two copies that each print 100 a second have done 200 together only if they worked at the same
 * time. A program does not say when its timed work began, so that is estimated: it ended when the
 * copy did, and took as long as the quickest copy took in all, or longer in proportion for a copy
 * with a lower rate. All the work is then divided by the time in which any copy was at work. */
#pragma once

struct timed_rate {
    double start, end; /* of the copy's process */
    double rate;
};

/* `longest_seconds` is the most that the quickest copy's work can have taken; it may be infinite.
 */
double overlapped_rate(const struct timed_rate *copies, int count, double longest_seconds);
