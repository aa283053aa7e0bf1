/* The lane's side of the link. */
#pragma once

/* Carries out orders until the link closes. */
void lane_serve(int link);
