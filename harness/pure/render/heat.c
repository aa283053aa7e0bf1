#include "pure/render/heat.h"

#include <math.h>

#include "pure/render/sheet_formats.h"

enum { RED_HUE = 4, BLUE_HUE = 210 };

/* Grey within 5% of the median; darkest red at half of it, and darkest blue at one and a half. */
void draw_cell(FILE *out, struct box box, double share, const char *tip)
{
    const bool failed = share == 0;
    const double depth = fmin(1, fmax(0, fabs(share - 1) - 0.05) / 0.45);
    const int hue = share < 1 && depth > 0 ? RED_HUE : BLUE_HUE,
              saturation = depth > 0 && !failed ? 72 : 14;
    const double lightness = failed ? 4 : 91 - 51 * pow(depth, 0.75);
    const double filled_width = box.width > 20 ? box.width - 1 : box.width * 0.92;
    fprintf(out,
            "<g class=\"cell\"><rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" "
            "fill=\"hsl(%d,%d%%,%.0f%%)\"/><title>",
            box.x, box.y, filled_width, box.height * 0.92, hue, saturation, lightness);
    put_markup(out, tip);
    fputs("</title>", out);
    if (failed && box.height >= 10)
        fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" style=\"fill:#fff\">x</text>",
                box.x + filled_width / 2, box.y + box.height * 0.46 + 3);
    else if (box.width >= 24 && box.height >= 14)
        fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" style=\"fill:%s\">%.0f%s</text>",
                box.x + box.width / 2, box.y + box.height * 0.46 + 4,
                lightness < 60 ? "#fff" : "#1b2430", fmin(999, 100 * share),
                box.width >= 40 ? "%" : "");
    fputs("</g>\n", out);
}

const struct view_rank *mapped_rank(const struct view *view, int number)
{
    return number < view->rank_count ? view_rank_numbered(view, number) : NULL;
}
